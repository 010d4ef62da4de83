// Uses a managed variable, and a managed buffer with advice and a prefetch.
#include <cstdio>
#include <cstdlib>
#include <hip/hip_runtime.h>

#define CHECK(condition)                                                                           \
  if (!(condition)) {                                                                              \
    std::fprintf(stderr, "failed: %s\n", #condition);                                              \
    std::exit(1);                                                                                  \
  }

constexpr int kCount = 4096;
__managed__ int total = 5;

__global__ void double_and_sum(int *values) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  values[index] *= 2;
  atomicAdd(&total, values[index]);
}

int main() {
  int *values = nullptr;
  const size_t bytes = kCount * sizeof(int);
  CHECK(hipMallocManaged(&values, bytes) == hipSuccess);
  for (int index = 0; index < kCount; index++)
    values[index] = index;

  int location = -1;
  CHECK(hipMemAdvise(values, bytes, hipMemAdviseSetPreferredLocation, 0) == hipSuccess);
  CHECK(hipMemRangeGetAttribute(&location, sizeof location, hipMemRangeAttributePreferredLocation,
                                values, bytes) == hipSuccess);
  CHECK(location == 0);
  CHECK(hipMemPrefetchAsync(values, bytes, 0) == hipSuccess);

  double_and_sum<<<kCount / 256, 256>>>(values);
  CHECK(hipDeviceSynchronize() == hipSuccess);
  CHECK(values[kCount - 1] == 2 * (kCount - 1));
  CHECK(total == 5 + kCount * (kCount - 1));
  CHECK(hipFree(values) == hipSuccess);
}
