// What the programs for testing advice share. Only the kernels' timing matters, not their results.
#pragma once
#include "hipmin.h"

#include <stdint.h>

using Float4 = float __attribute__((ext_vector_type(4)));
using Float16 = float __attribute__((ext_vector_type(16)));
using Half4 = _Float16 __attribute__((ext_vector_type(4)));
using Word4 = unsigned __attribute__((ext_vector_type(4)));

#define KERNEL __global__ __attribute__((amdgpu_flat_work_group_size(1, 256))) void

// A kernel with one mistake is NAME<false>, and its repair NAME<true>.
#define MISTAKE template <bool kRepaired> KERNEL

#define LAUNCH_BOTH(name, workgroups, ...)                                                         \
  do {                                                                                             \
    name<false><<<workgroups, kBlock>>>(__VA_ARGS__);                                              \
    name<true><<<workgroups, kBlock>>>(__VA_ARGS__);                                               \
  } while (0)

constexpr unsigned kBlock = 256;
// Four waves for each SIMD of the small simulated GPU.
constexpr unsigned kWorkgroups = 16;
constexpr unsigned kThreads = kWorkgroups * kBlock;

template <class T> T *allocate() {
  void *memory = nullptr;
  CHECK(hipMalloc(&memory, 16 << 20));
  return static_cast<T *>(memory);
}

// Arithmetic that the compiler cannot shorten: `steps` dependent multiply-adds.
template <int kSteps> __device__ inline float polynomial(float value, float factor) {
#pragma unroll
  for (int step = 0; step < kSteps; ++step)
    value = value * factor + static_cast<float>(step + 1);
  return value;
}
