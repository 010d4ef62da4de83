// Times element-wise kernels beside the same loops on the host, for `cargo xtask bench-wave`.
//
// Arguments: the number of elements, the number of rounds, and optionally one kernel's name. Each
// line of output has a name, then the least seconds of the loop, of the launch by the clock, and of
// the launch in the CPU time of the other threads, where the simulator and the recorder run.
#include "support.h"

#include <time.h>

using Float4 = float __attribute__((ext_vector_type(4)));
using Half = _Float16;

namespace {

constexpr unsigned block = 256;
constexpr unsigned striding_blocks = 1024;

size_t elements;
int rounds;
const char *only;

double seconds(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

double other_threads() {
  return seconds(CLOCK_PROCESS_CPUTIME_ID) - seconds(CLOCK_THREAD_CPUTIME_ID);
}

struct Times {
  double clock = 1e9, others = 1e9;
};

template <class Work> Times least(int count, Work work) {
  Times best;
  for (int round = 0; round < count; ++round) {
    const double began = seconds(CLOCK_MONOTONIC), used = other_threads();
    work();
    best.clock = __builtin_fmin(best.clock, seconds(CLOCK_MONOTONIC) - began);
    best.others = __builtin_fmin(best.others, other_threads() - used);
  }
  return best;
}

template <class T> using Function = void (*)(const T *, const T *, T *, unsigned);

// `Scalar` is one element of `T`. `tolerance` is relative.
template <class Scalar, class T>
void compare(const char *name, Function<T> kernel, Function<T> loop, bool strides,
             double tolerance) {
  if (only != nullptr && strcmp(only, name) != 0)
    return;
  // Small whole numbers, so that fusing a product with a sum changes nothing.
  const Array<Scalar> a(elements, [](size_t i) { return scramble(i) % 100 + 1; });
  const Array<Scalar> b(elements, [](size_t i) { return scramble(~i) % 77 + 1; });
  Array<Scalar> got(elements, zero), wanted(elements);
  const auto as_items = [](Scalar *scalars) { return reinterpret_cast<T *>(scalars); };
  const auto count = static_cast<unsigned>(elements * sizeof(Scalar) / sizeof(T));

  const Times host = least(
      4 * rounds, [&] { loop(as_items(&a[0]), as_items(&b[0]), as_items(&wanted[0]), count); });
  const unsigned covering = (count + block - 1) / block;
  const unsigned blocks = strides && covering > striding_blocks ? striding_blocks : covering;
  const Times gpu = least(rounds, [&] {
    kernel<<<blocks, block>>>(as_items(a.device()), as_items(b.device()), as_items(got.device()),
                              count);
    CHECK(hipDeviceSynchronize());
  });

  got.fetch();
  size_t wrong = 0;
  for (size_t i = 0; i < elements; ++i) {
    const auto x = static_cast<double>(got[i]), y = static_cast<double>(wanted[i]);
    wrong += __builtin_fabs(x - y) <= tolerance * __builtin_fabs(y) ? 0 : 1;
  }
  if (wrong != 0) {
    fprintf(stderr, "%s: %zu elements differ from the host's\n", name, wrong);
    exit(1);
  }
  printf("%s %.9f %.9f %.9f\n", name, host.clock, gpu.clock, gpu.others);
}

} // namespace

#define ONE_EACH(i, count) if (const unsigned i = GLOBAL_ID; (i) < (count))
#define STRIDING(i, count)                                                                         \
  for (unsigned i = GLOBAL_ID; (i) < (count); (i) += __builtin_amdgcn_grid_size_x())
constexpr bool ONE_EACH_strides = false, STRIDING_strides = true;

// Name, element, item, shape of the kernel, tolerance, expression.
#define KERNELS(X)                                                                                 \
  X(add, float, float, ONE_EACH, 0, a + b)                                                         \
  X(saxpy, float, float, ONE_EACH, 0, 2.5F * a + b)                                                \
  X(leaky_relu, float, float, ONE_EACH, 0, (a > b ? a - b : (a - b) * 0.125F))                     \
  X(hash, unsigned, unsigned, ONE_EACH, 0, (a ^ a >> 15) * 0x2c1b3c6dU + (b << 3))                 \
  X(divide, float, float, ONE_EACH, 0, a / b)                                                      \
  X(saxpy_striding, float, float, STRIDING, 0, 2.5F * a + b)                                       \
  X(saxpy_float4, float, Float4, ONE_EACH, 0, 2.5F * a + b)                                        \
  X(saxpy_double, double, double, ONE_EACH, 0, 2.5 * a + b)                                        \
  X(divide_double, double, double, ONE_EACH, 0, a / b)                                             \
  X(saxpy_half, Half, Half, ONE_EACH, 0, Half(2.5) * a + b)                                        \
  X(hypotenuse, float, float, ONE_EACH, 0, __builtin_sqrtf(a *a + b * b))                          \
  X(exponential, float, float, ONE_EACH, 3e-7, __builtin_expf((a - b) * 0.125F))

#define DEFINE(name, Scalar, T, SHAPE, tolerance, expression)                                      \
  __global__ void name(const T *in_a, const T *in_b, T *out, unsigned count) {                     \
    SHAPE(i, count) {                                                                              \
      const T a = in_a[i], b = in_b[i];                                                            \
      out[i] = expression;                                                                         \
    }                                                                                              \
  }                                                                                                \
  __attribute__((noinline)) void name##_loop(const T *in_a, const T *in_b, T *out,                 \
                                             unsigned count) {                                     \
    for (unsigned i = 0; i < count; ++i) {                                                         \
      const T a = in_a[i], b = in_b[i];                                                            \
      out[i] = expression;                                                                         \
    }                                                                                              \
  }
#define COMPARE(name, Scalar, T, SHAPE, tolerance, expression)                                     \
  compare<Scalar, T>(#name, name, name##_loop, SHAPE##_strides, tolerance);

KERNELS(DEFINE)

int main(int count, char **arguments) {
  if (count < 3)
    return 2;
  elements = strtoul(arguments[1], nullptr, 0);
  rounds = static_cast<int>(strtol(arguments[2], nullptr, 0));
  only = arguments[3];
  KERNELS(COMPARE)
}
