// gfx950's scaled and stochastic conversions. Their judge is the software that HIP's headers use in
// their place on the host.
#include "../differential.h"

#include <array>
#include <hip/amd_detail/amd_hip_ocp_host.hpp>

#define CVT(name) __builtin_amdgcn_cvt_scalef32_##name

using Format = fcbx::Encoding;
constexpr Format kFp4 = Format::E2M1, kFp6 = Format::E2M3, kBf6 = Format::E3M2;
constexpr Format kFp8 = Format::E4M3Mx, kBf8 = Format::E5M2Mx;
template <Format F> constexpr int kWidth = F == kFp4 ? 4 : F == kFp6 || F == kBf6 ? 6 : 8;

// What the destination holds before, of which a conversion keeps the bytes that it does not fill.
constexpr u32 kOld = 0x12345678;

// 32 values of 6 bits, and two dwords of zeros in place of padding.
using Packed = Vector<u32, 8>;
using SixDwords = Vector<u32, 6>;
BOTH Packed padded(SixDwords six) { return {six[0], six[1], six[2], six[3], six[4], six[5], 0, 0}; }
BOTH SixDwords unpadded(Packed all) { return {all[0], all[1], all[2], all[3], all[4], all[5]}; }

// The third operand of each comparison gives the scale. Its fraction and sign must not count.
BOTH int exponent(u32 bits) { return static_cast<int>(bits % 17) - 8; }
BOTH f32 scale(u32 bits) { return as<f32>((127 + exponent(bits)) << 23 | (bits & 0x807fffff)); }

template <Format F, class T> u32 narrow(T value, u32 scale_bits) {
  return fcbx::from_float<T, F, false>(value, static_cast<i8>(exponent(scale_bits)));
}

template <Format F, class T> u32 narrow_by_chance(T value, u32 random, u32 scale_bits) {
  return fcbx::from_float_sr<T, F, false>(value, random, static_cast<i8>(exponent(scale_bits)));
}

// The header rounds to single precision exactly, and the compiler takes it from there.
template <Format F, class T> T widen(u32 code, u32 scale_bits) {
  const u32 mask = (1U << kWidth<F>)-1;
  return T(fcbx::to_float<f32, F, false>(code & mask, static_cast<i8>(exponent(scale_bits))));
}

static u32 next_random(u32 state) { return state << 1 ^ (state >> 31 != 0 ? 197 : 0); }

template <Format F, class Code> Packed pack(int count, Code code) {
  Packed packed = 0;
  for (int n = 0; n < count; ++n) {
    const int bit = n * kWidth<F>;
    const u64 shifted = u64{code(n)} << bit % 32;
    packed[bit / 32] |= static_cast<u32>(shifted);
    packed[bit / 32 + 1] |= static_cast<u32>(shifted >> 32);
  }
  return packed;
}

template <Format F, class T, int N> Packed narrow_all(Vector<T, N> values, u32 scale_bits) {
  return pack<F>(N, [&](int n) { return narrow<F, T>(values[n], scale_bits); });
}

template <Format F, class T, int N>
Packed narrow_all_by_chance(Vector<T, N> values, u32 random, u32 scale_bits) {
  return pack<F>(N, [&](int n) {
    random = n == 0 ? random : next_random(random);
    return narrow_by_chance<F, T>(values[n], random, scale_bits);
  });
}

template <Format F, class T, int N> Vector<T, N> widen_all(Packed codes, u32 scale_bits) {
  Vector<T, N> values;
  for (int n = 0; n < N; ++n) {
    const int bit = n * kWidth<F>;
    const u64 both = u64{codes[bit / 32 + 1]} << 32 | codes[bit / 32];
    values[n] = widen<F, T>(static_cast<u32>(both >> bit % 32), scale_bits);
  }
  return values;
}

static u32 into_old(u32 value, int low, int width) {
  return (kOld & ~(((1U << width) - 1) << low)) | value << low;
}

template <class T> using Two = Vector<T, 2>;
template <class T> using Many = Vector<T, 32>;
using Sixteen = Vector<f32, 16>;
#define OLD_HALVES as<Two<i16>>(kOld)

#define EIGHT_BITS_FROM(name, F, T)                                                                \
  EQUAL(u32, T, u32, u32, CVT(sr_##name##_##T)(kOld, a, b, scale(c), 2),                           \
        into_old(narrow_by_chance<F, T>(a, b, c), 16, 8));                                         \
  EQUAL(Two<T>, u32, u32, u32, CVT(pk_##T##_##name)(a, scale(c), true),                            \
        widen_all<F, T, 2>(Packed(a >> 16), c))

#define EIGHT_BITS(name, F)                                                                        \
  EIGHT_BITS_FROM(name, F, f32);                                                                   \
  EIGHT_BITS_FROM(name, F, f16);                                                                   \
  EIGHT_BITS_FROM(name, F, bf16);                                                                  \
  EQUAL(u32, f32, f32, u32, as<u32>(CVT(pk_##name##_f32)(OLD_HALVES, a, -b, scale(c), true)),      \
        into_old(narrow<F>(a, c) | narrow<F>(-b, c) << 8, 16, 16));                                \
  EQUAL(u32, Two<f16>, u32, u32, as<u32>(CVT(pk_##name##_f16)(OLD_HALVES, a, scale(c), false)),    \
        into_old(narrow_all<F, f16, 2>(a, c)[0], 0, 16));                                          \
  EQUAL(u32, Two<bf16>, u32, u32, as<u32>(CVT(pk_##name##_bf16)(OLD_HALVES, a, scale(c), true)),   \
        into_old(narrow_all<F, bf16, 2>(a, c)[0], 16, 16));                                        \
  EQUAL(f32, u32, u32, u32, CVT(f32_##name)(a, scale(c), 1), widen<F, f32>(a >> 8, c));            \
  EQUAL(f32, u32, u32, u32, CVT(f32_##name)(a, scale(c), 2), widen<F, f32>(a >> 16, c));           \
  EQUAL(Two<f16>, u32, Two<f16>, u32, CVT(f16_##name)(b, a, scale(c), 3, true),                    \
        Two<f16>{b[0], widen<F, f16>(a >> 24, c)})

#define SIX_BITS_FROM(name, F, T)                                                                  \
  EQUAL(Packed, Many<T>, u32, u32, padded(CVT(sr_pk32_##name##_##T)(a, b, scale(c))),              \
        narrow_all_by_chance<F, T, 32>(a, b, c));                                                  \
  EQUAL(Many<T>, Packed, u32, u32, CVT(pk32_##T##_##name)(unpadded(a), scale(c)),                  \
        widen_all<F, T, 32>(a, c))

#define SIX_BITS(name, F)                                                                          \
  SIX_BITS_FROM(name, F, f32);                                                                     \
  SIX_BITS_FROM(name, F, f16);                                                                     \
  SIX_BITS_FROM(name, F, bf16);                                                                    \
  EQUAL(Packed, Many<f16>, u32, u32, padded(CVT(pk32_##name##_f16)(a, scale(c))),                  \
        narrow_all<F, f16, 32>(a, c));                                                             \
  EQUAL(Packed, Many<bf16>, u32, u32, padded(CVT(pk32_##name##_bf16)(a, scale(c))),                \
        narrow_all<F, bf16, 32>(a, c));                                                            \
  EQUAL(Packed, Sixteen, Sixteen, u32, padded(CVT(2xpk16_##name##_f32)(a, b, scale(c))),           \
        pack<F>(32, [&](int n) { return narrow<F, f32>(n % 2 == 0 ? a[n / 2] : b[n / 2], c); }))

// clang 22 does not put the old value into the destination of the stochastic form, so only the new
// byte is compared.
#define FOUR_BITS_FROM(T)                                                                          \
  EQUAL(u8, Two<T>, u32, u32, CVT(sr_pk_fp4_##T)(kOld, a, b, scale(c), 1) >> 8,                    \
        narrow_all_by_chance<kFp4, T, 2>(a, b, c)[0]);                                             \
  EQUAL(Two<T>, u32, u32, u32, CVT(pk_##T##_fp4)(a, scale(c), 2),                                  \
        widen_all<kFp4, T, 2>(Packed(a >> 16), c))

static void four_bits() {
  FOUR_BITS_FROM(f32);
  FOUR_BITS_FROM(f16);
  FOUR_BITS_FROM(bf16);
  EQUAL(u32, f32, f32, u32, CVT(pk_fp4_f32)(kOld, a, b, scale(c), 3),
        into_old(narrow<kFp4>(a, c) | narrow<kFp4>(b, c) << 4, 24, 8));
  EQUAL(u32, Two<f16>, u32, u32, CVT(pk_fp4_f16)(kOld, a, scale(c), 1),
        into_old(narrow_all<kFp4, f16, 2>(a, c)[0], 8, 8));
  EQUAL(u32, Two<bf16>, u32, u32, CVT(pk_fp4_bf16)(kOld, a, scale(c), 2),
        into_old(narrow_all<kFp4, bf16, 2>(a, c)[0], 16, 8));
}

// These bits stand for a scale of 1.
constexpr u32 kUnscaled = 8;

static void unscaled() {
  EQUAL(u32, f32, f32, u32, __builtin_amdgcn_cvt_pk_fp8_f32(a, b, kOld, true),
        into_old(narrow<kFp8>(a, kUnscaled) | narrow<kFp8>(b, kUnscaled) << 8, 16, 16));
  EQUAL(u32, f32, u32, u32, __builtin_amdgcn_cvt_sr_bf8_f32(a, b, kOld, 3),
        into_old(narrow_by_chance<kBf8>(a, b, kUnscaled), 24, 8));
  // The header has no software for this one. bfloat16 is the top half of a float, so the manual's
  // "add and truncate" is one line.
  EQUAL(Two<bf16>, f32, u32, Two<bf16>, __builtin_amdgcn_cvt_sr_bf16_f32(c, a, b, true),
        Two<bf16>{c[0], as<bf16>(u16((as<u32>(a) + (a == a ? b >> 16 : 0)) >> 16))});
}

int main() {
  EIGHT_BITS(fp8, kFp8);
  EIGHT_BITS(bf8, kBf8);
  SIX_BITS(fp6, kFp6);
  SIX_BITS(bf6, kBf6);
  four_bits();
  unscaled();
  return verdict("conversions");
}
