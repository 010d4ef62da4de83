// Kernels that measure latencies and bandwidths. `data` holds zeros, and all take the same
// arguments.
#include "hipmin.h"

#define KERNEL(name) extern "C" __global__ void name(Quad *data, unsigned count, unsigned laps)

using Quad = unsigned __attribute__((ext_vector_type(4)));

// Each load's address depends on the one before, and lies a line further on.
template <class Pointer>
static __device__ unsigned chase(Pointer dwords, unsigned at, unsigned count, unsigned laps) {
#pragma unroll 8
  for (unsigned load = 0; load < laps * count; ++load)
    at = dwords[at] + (load & (count - 1)) * 32;
  return at;
}

KERNEL(chase_vector) {
  data[0].x = chase(reinterpret_cast<unsigned *>(data), THREAD_ID, count, laps);
}

KERNEL(chase_scalar) {
  using Constant = const __attribute__((address_space(4))) unsigned *;
  data[0].x = chase((Constant)data, 0, count, laps);
}

KERNEL(chase_lds) {
  __shared__ unsigned dwords[1024];
  for (unsigned &dword : dwords)
    dword = data[0].y;
  data[0].x = chase(dwords, THREAD_ID, count, laps);
}

// Each workgroup goes `laps` times over its own `count` rows of 256 quads.
KERNEL(read_rows) {
  const Quad *rows = data + BLOCK_ID * count * 256 + THREAD_ID;
  Quad sum = 0;
#pragma unroll 8
  for (unsigned row = 0; row < laps * count; ++row)
    sum += rows[(row & (count - 1)) * 256];
  if (sum.x + sum.y + sum.z + sum.w != 0)
    data[0] = sum;
}

KERNEL(write_rows) {
  Quad *rows = data + BLOCK_ID * count * 256 + THREAD_ID;
#pragma unroll 8
  for (unsigned row = 0; row < laps * count; ++row)
    rows[(row & (count - 1)) * 256] = row;
}

// The same in LDS, where all workgroups of a unit read four rows.
KERNEL(read_lds) {
  __shared__ Quad rows[4 * 256];
  for (unsigned row = 0; row < 4; ++row)
    rows[row * 256 + THREAD_ID] = data[0];
  SYNC_THREADS();
  Quad sum = 0;
#pragma unroll 8
  for (unsigned row = 0; row < laps * count; ++row)
    sum += rows[(row & (count - 1)) * 256 + THREAD_ID];
  if (sum.x + sum.y + sum.z + sum.w != 0)
    data[0] = sum;
}
