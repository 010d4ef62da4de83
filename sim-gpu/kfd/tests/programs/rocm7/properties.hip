// Runs a kernel, and prints what HIP knows of the GPU.
#include <cstdio>
#include <hip/hip_runtime.h>

__global__ void answer(int *result) { *result = 42; }

int main() {
  hipDeviceProp_t properties{};
  int *result = nullptr;
  if (hipGetDeviceProperties(&properties, 0) != hipSuccess ||
      hipHostMalloc(&result, sizeof(int)) != hipSuccess) {
    return 2;
  }
  answer<<<1, 1>>>(result);
  if (hipDeviceSynchronize() != hipSuccess || *result != 42) {
    return 1;
  }
  std::printf("%s has %d KiB of L2\n", properties.gcnArchName, properties.l2CacheSize / 1024);
}
