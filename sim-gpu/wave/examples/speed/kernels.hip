// Element-wise kernels, each of which main.rs also has as a loop for the host.
#include "hipmin.h"

#define KERNEL(name, T, expression)                                                                \
  extern "C" __global__ void name(const T *in_a, const T *in_b, T *out, unsigned count) {          \
    const unsigned i = GLOBAL_ID;                                                                  \
    if (i < count) {                                                                               \
      const T a = in_a[i], b = in_b[i];                                                            \
      out[i] = expression;                                                                         \
    }                                                                                              \
  }

KERNEL(add, float, a + b)
KERNEL(saxpy, float, 2.5F * a + b)
KERNEL(leaky_relu, float, (a > b ? a - b : (a - b) * 0.125F))
KERNEL(hash, unsigned, (a ^ a >> 15) * 0x2c1b3c6dU + (b << 3))
KERNEL(divide, float, a / b)
