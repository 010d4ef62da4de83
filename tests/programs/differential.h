// Evaluates one expression on the GPU and on the CPU, over edge cases and random values.
#pragma once
#include "support.h"

#include <type_traits>

// The CPU would not fuse the same operations.
#pragma clang fp contract(off)

using i8 = int8_t;
using u8 = uint8_t;
using i16 = int16_t;
using u16 = uint16_t;
using i32 = int32_t;
using u32 = uint32_t;
using i64 = int64_t;
using u64 = uint64_t;
using f16 = _Float16;
using bf16 = __bf16;
using f32 = float;
using f64 = double;
template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));

template <class T> struct ElementOf {
  using Type = T;
};
template <class T, int N> struct ElementOf<Vector<T, N>> {
  using Type = T;
};
template <class T> using Element = typename ElementOf<T>::Type;

template <class To, class From> BOTH To as(From from) { return __builtin_bit_cast(To, from); }

template <class T> constexpr int kFractionBits = 0;
template <> inline constexpr int kFractionBits<bf16> = 7;
template <> inline constexpr int kFractionBits<f16> = 10;
template <> inline constexpr int kFractionBits<f32> = 23;
template <> inline constexpr int kFractionBits<f64> = 52;

template <class T> u64 raw(const T &value) {
  u64 bits = 0;
  memcpy(&bits, &value, sizeof value);
  return bits;
}

inline u64 integer_sample(u64 seed, int width) {
  const u64 bits = scramble(seed), choice = scramble(bits), nudge = (choice >> 8) % 3 - 1;
  const u64 shift = (choice >> 16) % width, small = bits >> (63 - shift);
  const u64 power = u64{1} << shift, half = u64{1} << (width - 1);
  const u64 kinds[] = {bits, bits, small, -small, nudge, bits % 70, power + nudge, half + nudge};
  return kinds[choice % 8];
}

// Never a signalling NaN, which the CPU and the GPU treat differently.
inline u64 float_sample(u64 seed, int width, int fraction) {
  const u64 bits = scramble(seed), choice = scramble(bits), nudge = (choice >> 8) % 3 - 1;
  const u64 top = (u64{1} << (width - 1 - fraction)) - 1, all = (u64{1} << fraction) - 1;
  const u64 one = top / 2, near = one - 4 + (choice >> 16) % 12, far = one + (choice >> 16) % 66;
  const u64 exponents[] = {0,          top,  1 + nudge, top - 1, bits >> 53,
                           bits >> 53, near, near,      one,     far};
  const u64 fractions[] = {bits, bits, 0, bits << (fraction - 3), bits, nudge, bits, bits % 64};
  const u64 exponent = exponents[choice % 10] & top, part = fractions[(choice >> 32) % 8] & all;
  const u64 quiet = exponent == top && part != 0 ? u64{1} << (fraction - 1) : 0;
  return (choice >> 63) << (width - 1) | exponent << fraction | part | quiet;
}

// The bits of a test value, which is often at or next to an edge of its type.
template <class T> u64 sample(u64 seed) {
  constexpr int width = 8 * sizeof(T), fraction = kFractionBits<T>;
  return fraction == 0 ? integer_sample(seed, width) : float_sample(seed, width, fraction);
}

constexpr unsigned kWave = 64;
// Set SAMPLES in the environment for more.
inline const unsigned kSamples = getenv("SAMPLES") ? atoi(getenv("SAMPLES")) / kWave * kWave : 512;

// The values of one operand. There are three for each type: operand n starts at n * kSamples.
template <class T> const Array<T> &samples() {
  // Never freed: HIP may be gone by the time that statics are destroyed.
  static const auto *values = new Array<T>(3 * kSamples, [](size_t i) {
    T value;
    for (size_t at = 0; at < sizeof(T); at += sizeof(Element<T>)) {
      const u64 bits = sample<Element<T>>(i * sizeof(T) + at);
      memcpy(reinterpret_cast<char *>(&value) + at, &bits, sizeof(Element<T>));
    }
    return value;
  });
  return *values;
}

// Computes each result twice: with a value in each lane, and with the same value in all lanes,
// which the compiler gives to the scalar unit where it can.
template <class A, class B, class C, class R, class Function>
__global__ void evaluate(Function function, const A *__restrict a, const B *__restrict b,
                         const C *__restrict c, R *__restrict out, unsigned count) {
  const unsigned first = BLOCK_ID * kWave, own = first + THREAD_ID;
  out[own] = function(a[own], b[own], c[own]);
#pragma nounroll
  for (unsigned i = first; i < first + kWave; ++i)
    out[count + i] = function(a[i], b[i], c[i]);
}

// Whether two results are at most `ulps` apart, or both NaN.
template <class R> bool agree(const R &got, const R &wanted, u64 ulps) {
  using T = Element<R>;
  for (size_t at = 0; at < sizeof(R); at += sizeof(T)) {
    T x, y;
    memcpy(&x, reinterpret_cast<const char *>(&got) + at, sizeof(T));
    memcpy(&y, reinterpret_cast<const char *>(&wanted) + at, sizeof(T));
    const u64 gap = raw(x) > raw(y) ? raw(x) - raw(y) : raw(y) - raw(x);
    if (gap > ulps && !(x != x && y != y))
      return false;
  }
  return true;
}

template <class T> void print_bits(const char *label, const T &value) {
  fprintf(stderr, " %s 0x", label);
  for (size_t at = sizeof(T); at-- > 0;)
    fprintf(stderr, "%02x", reinterpret_cast<const u8 *>(&value)[at]);
}

template <class A, class B, class C, class R, class OnGpu, class OnCpu>
void compare(int line, const char *text, u64 ulps, OnGpu on_gpu, OnCpu on_cpu) {
  const auto &a = samples<A>();
  const auto &b = samples<B>();
  const auto &c = samples<C>();
  const unsigned n = kSamples;
  Array<R> got(2 * n);
  evaluate<<<n / kWave, kWave>>>(on_gpu, a.device(), b.device() + n, c.device() + 2 * n,
                                 got.device(), n);
  got.fetch();
  for (unsigned at = 0; at < 2 * n; ++at) {
    const unsigned i = at % n;
    const R wanted = on_cpu(a[i], b[n + i], c[2 * n + i]);
    if (!agree(got[at], wanted, ulps)) {
      fprintf(stderr, "line %d: %s (%s):", line, text, at < n ? "by lane" : "uniform");
      print_bits("a", a[i]);
      print_bits("b", b[n + i]);
      print_bits("c", c[2 * n + i]);
      print_bits("give", got[at]);
      print_bits("and not", wanted);
      fputc('\n', stderr);
      return tally(false);
    }
  }
  tally(true);
}

#define FUNCTION(side, R, A, B, C, ...) [] side(A a, B b, C c) -> R { return __VA_ARGS__; }

// The expressions are in a, b and c, of types A, B and C; their values are converted to R.
#define WITHIN(ulps, R, A, B, C, on_gpu, ...)                                                      \
  compare<A, B, C, R>(__LINE__, #on_gpu, ulps, FUNCTION(__device__, R, A, B, C, on_gpu),           \
                      FUNCTION(, R, A, B, C, __VA_ARGS__))
#define EQUAL(R, A, B, C, on_gpu, ...) WITHIN(0, R, A, B, C, on_gpu, __VA_ARGS__)
// The same expression on both sides, with one type of operand.
#define SAME(R, T, ...) EQUAL(R, T, T, T, (__VA_ARGS__), __VA_ARGS__)
