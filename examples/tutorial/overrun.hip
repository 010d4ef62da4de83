// A kernel that writes past the end of its buffer.
#include <hip/hip_runtime.h>

constexpr int COUNT = 1 << 20;

__global__ void fill(int *values, int offset) { values[offset + threadIdx.x] = 1; }

int main() {
  int *values = nullptr;
  if (hipMalloc(&values, COUNT * sizeof(int)) != hipSuccess) {
    return 1;
  }
  fill<<<1, 64>>>(values, COUNT + 100);
  return hipDeviceSynchronize() == hipSuccess ? 0 : 1;
}
