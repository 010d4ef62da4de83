// One kernel of which each value of STEPS is another variant, as an autotuner builds them.
#include "hipmin.h"

#ifndef STEPS
#define STEPS 1
#endif

#ifdef NEIGHBOUR
// This moves `tuned` to another address, and leaves its code as it is.
extern "C" __global__ void neighbour(float *values) { values[GLOBAL_ID] = 1.0F; }
#endif

extern "C" __global__ void tuned(float *values, int passes) {
  float value = values[GLOBAL_ID];
#pragma unroll 1
  for (int pass = 0; pass < passes; pass++) {
#pragma unroll
    for (int step = 0; step < STEPS; step++)
      value = value * 1.0001F + 0.5F;
  }
  values[GLOBAL_ID] = value;
}
