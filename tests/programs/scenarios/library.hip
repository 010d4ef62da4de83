// A code object like a library's: large, and mostly never run. It runs on each GPU. With an
// argument, the function that is called through a pointer faults. With KILLED set, it is killed
// as soon as it has seen its kernels end.
#include "../hipmin.h"

#include <csignal>

#define FUNCTION extern "C" __device__ __attribute__((noinline)) void
#define FILLER asm volatile(".rept 50000\nv_mov_b32 v0, v0\n.endr")

FUNCTION by_name(float *y) { *y += 1; }
FUNCTION by_pointer(float *y) {
  for (int round = 0; round < 200; ++round)
    asm volatile("s_nop 7");
  *y *= 3;
}
FUNCTION never_called(float *) { FILLER; }
__device__ void (*table[])(float *) = {never_called, by_pointer};

extern "C" __global__ void direct(float *y) { by_name(y + GLOBAL_ID); }
extern "C" __global__ void indirect(float *y, int which) { table[which](y + GLOBAL_ID); }
extern "C" __global__ void never_launched() { FILLER; }

int main(int count, char **) {
  int gpus = 0;
  CHECK(hipGetDeviceCount(&gpus));
  for (int gpu = 0; gpu < gpus; ++gpu) {
    float *y = nullptr;
    CHECK(hipSetDevice(gpu));
    CHECK(hipMalloc(reinterpret_cast<void **>(&y), 1 << 20));
    direct<<<16, 64>>>(y);
    indirect<<<16, 64>>>(count > 1 ? nullptr : y, 1);
    CHECK(hipDeviceSynchronize());
  }
  puts("checked");
  fflush(stdout);
  if (getenv("KILLED") != nullptr)
    raise(SIGKILL);
}
