// The kernels of the scenarios. Each workgroup adds 1 to `count`, so a program can tell that every
// launch ran exactly once.
#pragma once
#include "../hipmin.h"

#define KERNEL extern "C" __global__ void

__device__ static inline void count_workgroup(unsigned *count) {
  if (THREAD_ID == 0)
    __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
}

KERNEL alpha(unsigned *count, unsigned) { count_workgroup(count); }

KERNEL beta(unsigned *count, unsigned) {
  __builtin_amdgcn_s_sleep(1);
  count_workgroup(count);
}

KERNEL present(unsigned *count, unsigned) { count_workgroup(count); }

__device__ static inline void churn_lanes(unsigned *count, unsigned rounds) {
  unsigned value = THREAD_ID;
  for (unsigned round = 0; round < rounds; ++round)
    asm volatile("v_not_b32 %0, %0" : "+v"(value));
  count_workgroup(count);
}

KERNEL churn(unsigned *count, unsigned rounds) { churn_lanes(count, rounds); }

// Lanes leave the loop in eight groups.
KERNEL diverge(unsigned *count, unsigned rounds) {
  churn_lanes(count, rounds * (THREAD_ID % 8 + 1) / 8);
}

// `count[1]` is a flag.
KERNEL await_flag(unsigned *count, unsigned) {
  while (__atomic_load_n(&count[1], __ATOMIC_ACQUIRE) == 0)
    __builtin_amdgcn_s_sleep(127);
  count_workgroup(count);
}

KERNEL set_flag(unsigned *count, unsigned) {
  __atomic_store_n(&count[1], 1, __ATOMIC_RELEASE);
  count_workgroup(count);
}
