// Kernels that exercise the GPU around the waves. Each takes one pointer.
#include "hipmin.h"

#define KERNEL extern "C" __global__ void

KERNEL await_flag(unsigned *flag) {
  while (__atomic_load_n(flag, __ATOMIC_ACQUIRE) == 0)
    __builtin_amdgcn_s_sleep(1);
}

KERNEL set_flag(unsigned *flag) { __atomic_store_n(flag, 1, __ATOMIC_RELEASE); }

// Each workgroup stores its XCC and, above that, its compute unit.
KERNEL locate(unsigned *places) {
  constexpr int kUnit = 4 | 8 << 6 | 3 << 11;
  constexpr int kXcc = 20 | 3 << 11;
  places[BLOCK_ID] = __builtin_amdgcn_s_getreg(kXcc) | __builtin_amdgcn_s_getreg(kUnit) << 8;
}

static __device__ __attribute__((noinline)) float soften(float x) {
  return __builtin_amdgcn_rcpf(x + 1);
}

// A call, a divergent loop, a marker and a matrix instruction.
KERNEL varied(float *values) {
  using Tile = float __attribute__((ext_vector_type(4)));
  float x = values[THREAD_ID];
  __builtin_amdgcn_s_ttracedata(0x1234);
  for (unsigned pass = 0; pass < THREAD_ID % 5; ++pass)
    x = soften(x);
  const Tile product = __builtin_amdgcn_mfma_f32_16x16x4f32(x, x, Tile{}, 0, 0, 0);
  values[THREAD_ID] = product[0];
}

// Some workgroups skip a load and the first of two sums, whose record the second could be taken
// for.
KERNEL skipping(unsigned *values) {
  unsigned value = 1;
  asm volatile("s_setvskip %2, 0\n global_load_dword %0, %1, off\n s_setvskip 0, 0\n"
               "s_waitcnt vmcnt(0)\n"
               "s_setvskip %2, 0\n v_add_u32 %0, 1, %0\n s_setvskip 0, 0\n v_add_u32 %0, 2, %0"
               : "+v"(value)
               : "v"(values), "s"(BLOCK_ID * BLOCK_ID / 7));
  values[THREAD_ID] = value;
}

constexpr unsigned kMeetingGroups = 8;

KERNEL prepare_meeting(unsigned *) { __builtin_amdgcn_ds_gws_init(kMeetingGroups - 1, 0); }

// Workgroups arrive one after another. Each then stores how many it finds to have arrived, twice.
KERNEL meet(unsigned *counts) {
  for (unsigned round = 0; round < 2 && THREAD_ID == 0; ++round) {
    for (unsigned nap = 0; nap < BLOCK_ID; ++nap)
      __builtin_amdgcn_s_sleep(50);
    __atomic_fetch_add(&counts[round], 1, __ATOMIC_SEQ_CST);
    __builtin_amdgcn_ds_gws_barrier(kMeetingGroups - 1, 0);
    counts[2 + round * kMeetingGroups + BLOCK_ID] =
        __atomic_load_n(&counts[round], __ATOMIC_SEQ_CST);
  }
}

// Each workgroup sleeps for a while, and then stores how many were awake before it.
KERNEL draw_ticket(unsigned *tickets) {
  for (unsigned nap = 0; nap < 1 + BLOCK_ID % 7; ++nap)
    __builtin_amdgcn_s_sleep(100);
  if (THREAD_ID == 0)
    tickets[1 + BLOCK_ID] = __atomic_fetch_add(tickets, 1, __ATOMIC_RELAXED);
}

KERNEL trap(unsigned *) { __builtin_trap(); }

// Adds one to each element.
KERNEL increment(unsigned *values) { values[BLOCK_ID * 64 + THREAD_ID] += 1; }

// Each lane stores to LDS at `stride[0]` dwords from its neighbour.
KERNEL strided(unsigned *stride) {
  __shared__ unsigned tile[64 * 32];
  tile[THREAD_ID * stride[0]] = THREAD_ID;
  SYNC_THREADS();
  stride[1] = tile[stride[0]];
}

// Leaves known values in v20, a3, s30 and LDS. Then workgroup 5 stores through the pointer, and the
// others wait for ever.
KERNEL plant(unsigned *wild) {
  __shared__ unsigned tile[128];
  tile[THREAD_ID] = 0xabc000 + THREAD_ID;
  SYNC_THREADS();
  const unsigned lane = tile[THREAD_ID] & 0xfff;
  asm volatile("v_add_u32 v20, 0x7000, %0\nv_accvgpr_write_b32 a3, %0\ns_mov_b32 s30, 0x5eed"
               :
               : "v"(lane)
               : "v20", "a3", "s30");
  if (BLOCK_ID == 5 && THREAD_ID >= 64)
    asm volatile("global_store_dword %0, v20, off" : : "v"(wild));
  for (;;)
    __builtin_amdgcn_s_sleep(1);
}
