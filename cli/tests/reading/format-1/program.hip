// The program that the captures beside it recorded. With an argument, its last kernel faults.
#include "hipmin.h"

static __device__ __attribute__((noinline)) float step(float x) { return x * 1.5F + 2; }

template <unsigned long kRounds> __global__ void work(float *y) {
  float value = y[GLOBAL_ID];
#pragma unroll 1
  for (unsigned long round = 0; round < kRounds; ++round)
    value = step(value);
  y[GLOBAL_ID] = value;
}

extern "C" __global__ void mark(float *y) { y[GLOBAL_ID] = 1; }

int main(int count, char **) {
  float *y = nullptr;
  CHECK(hipMalloc(reinterpret_cast<void **>(&y), 1 << 20));
  for (int frame = 0; frame < 2; ++frame) {
    mark<<<8, 64>>>(y);
    work<12><<<16, 64>>>(y);
  }
  mark<<<8, 64>>>(count > 1 ? nullptr : y);
  CHECK(hipDeviceSynchronize());
}
