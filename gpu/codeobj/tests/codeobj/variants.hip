// One kernel that calls a function and reads constants. Each macro with a value changes one thing
// about it, and the other macros change only what lies around it.
#include "hipmin.h"

#ifndef FACTOR
#define FACTOR 3
#endif
#ifndef LEAF_FACTOR
#define LEAF_FACTOR 5
#endif
#ifndef FIRST_WEIGHT
#define FIRST_WEIGHT 1
#endif
#ifndef TILE
#define TILE 64
#endif

#ifdef NEIGHBOURS
__device__ float padding[300] = {9};
static __device__ __attribute__((noinline)) float halve(float x) { return x / 2; }
extern "C" __global__ void neighbour(float *y) {
  const float steps[] = {8, 1, 6, 3, 5, 7, 4, 9, 2, 11, 15, 13, 12, 10, 14, 16, 19, 17};
  y[GLOBAL_ID] = halve(padding[THREAD_ID]) + steps[THREAD_ID % 18];
}
#endif

#ifdef LARGE
extern "C" __global__ void filler() { asm volatile(".rept 100000\nv_mov_b32 v0, v0\n.endr"); }
#endif

#ifdef LARGE_CALLEES
template <int> __device__ __attribute__((noinline)) void collective() {
  asm volatile(".rept 150000\nv_mov_b32 v0, v0\n.endr");
}
extern "C" __global__ void generic() {
  collective<1>();
  collective<2>();
  collective<3>();
}
#endif

__device__ float weights[4] = {FIRST_WEIGHT, 2, 3, 4};

static __device__ __attribute__((noinline)) float leaf(float x) { return x * LEAF_FACTOR; }
static __device__ __attribute__((noinline)) float branch(float x) { return leaf(x) + leaf(x + 1); }

extern "C" __global__ void subject(float *y) {
  const float primes[] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61};
  __shared__ float tile[TILE];
  tile[THREAD_ID % 64] = y[GLOBAL_ID];
  SYNC_THREADS();
  y[GLOBAL_ID] =
      branch(tile[63 - THREAD_ID % 64]) * FACTOR + weights[THREAD_ID % 4] + primes[THREAD_ID % 18];
}
