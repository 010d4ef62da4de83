// Floating-point arithmetic and conversions in half, bfloat16, single and double precision.
#include "differential.h"

#define EACH(function) __builtin_elementwise_##function

// C leaves the sign of a zero minimum open, so adding zero takes it away.
template <class T> BOTH T lesser(T a, T b) { return EACH(min)(a, b) + T(0); }
template <class T> BOTH T greater(T a, T b) { return EACH(max)(a, b) + T(0); }

// The value as an integer, or 0 where C leaves that undefined.
template <class I, class T> BOTH I truncated(T value) {
  const f64 limit = 2.0 * f64(u64{1} << (8 * sizeof(I) - 1 - std::is_signed_v<I>));
  return f64(value) < limit && f64(value) > (std::is_signed_v<I> ? -limit : -1) ? I(value) : 0;
}

template <class T> BOTH u32 relations(T a, T b) {
  const bool holds[] = {a < b,
                        a <= b,
                        a == b,
                        a != b,
                        a >= b,
                        a > b,
                        !(a < b),
                        !(a >= b),
                        __builtin_islessgreater(a, b) != 0,
                        __builtin_isunordered(a, b) != 0};
  u32 bits = 0;
  for (const bool bit : holds)
    bits = 2 * bits + bit;
  return bits;
}

// The casts round each step, which the CPU would otherwise keep in single precision.
template <class T> void basic() {
  SAME(T, T, a + b);
  SAME(T, T, T(a - b) * c);
  SAME(T, T, T(a * T(0.5)) - T(T(3.25) * b));
  SAME(T, T, a < b ? -c : b);
  SAME(u32, T, relations(a, b));
  SAME(T, i8, T(a));
  SAME(T, u8, T(a));
  SAME(i32, T, truncated<i32>(a));
  SAME(f32, T, f32(a));
  SAME(T, f32, T(a));
}

template <class T> void ieee() {
  basic<T>();
  SAME(T, T, EACH(copysign)(a, b) * -EACH(abs)(c));
  SAME(T, T, lesser(greater(a, b), c));
  SAME(T, T, EACH(max)(EACH(max)(a, b), c) + T(0));
  SAME(T, T, EACH(min)(EACH(max)(a * b, T(0)), T(1)) + T(0));
  SAME(T, T, EACH(floor)(a));
  SAME(T, T, EACH(ceil)(a));
  SAME(T, T, EACH(trunc)(a));
  SAME(T, T, EACH(rint)(a));
  SAME(T, T, EACH(round)(a));
  SAME(i32, T,
       __builtin_fpclassify(0, 1, 2, 3, 4, a) + 8 * __builtin_isfinite(b) +
           16 * __builtin_isfpclass(c, 0x94));
  SAME(T, i16, T(a));
  SAME(T, u16, T(a));
  SAME(T, i32, T(a));
  SAME(T, u32, T(a));
  SAME(T, i64, T(a));
  SAME(T, u64, T(a));
  SAME(i16, T, truncated<i16>(a));
  SAME(u16, T, truncated<u16>(a));
  SAME(u32, T, truncated<u32>(a));
  SAME(i64, T, truncated<i64>(a));
  SAME(u64, T, truncated<u64>(a));
  SAME(T, f64, T(a));
  SAME(f64, T, f64(a));
}

template <class T> void correctly_rounded() {
  ieee<T>();
  SAME(T, T, a / b);
  SAME(T, T, 1 / a);
  SAME(T, T, EACH(sqrt)(a));
  SAME(T, T, EACH(fma)(a, b, c));
  SAME(T, T, EACH(fma)(-a, T(1.375), EACH(fma)(b, c, T(7.5))));
}

template <class T, int N> void packed() {
  using V = Vector<T, N>;
  SAME(V, V, a + b);
  SAME(V, V, a.s1 * -b);
  SAME(V, V, a - T(2));
  SAME(V, V, a.s1 < b.s0 ? c : V(c.s0 * b));
  SAME(V, V, greater(lesser(a, b), c));
}

template <class T> BOTH T mantissa_and_exponent(T value) {
  int exponent = 0;
  const T mantissa =
      sizeof(T) == 4 ? __builtin_frexpf(value, &exponent) : __builtin_frexp(value, &exponent);
  return __builtin_isfinite(value) ? mantissa + T(2 * exponent) : 0;
}

using f16x2 = Vector<f16, 2>;
using f32x2 = Vector<f32, 2>;

// Half precision is exact in double precision, up to the one rounding at the end.
static f16 fused(f16 a, f16 b, f16 c) { return f16(__builtin_fma(a, b, c)); }

// Keeps an angle where the hardware's sine is accurate.
BOTH f32 angle(i16 value) { return f32(value) / 8192; }

int main() {
  basic<bf16>();
  ieee<f16>();
  correctly_rounded<f32>();
  correctly_rounded<f64>();
  packed<f16, 2>();
  packed<f16, 4>();
  packed<f32, 2>();
  packed<f32, 4>();

  WITHIN(1, f16, f16, f16, f16, a / b, a / b);
  SAME(f16, f16, EACH(sqrt)(a));
  SAME(bf16, bf16, a / b);
  EQUAL(f16, f16, f16, f16, EACH(fma)(a, b, c), fused(a, b, c));
  EQUAL(f16x2, f16x2, f16x2, f16x2, EACH(fma)(a, -b.yx, c),
        {fused(a.x, -b.y, c.x), fused(a.y, -b.x, c.y)});
  SAME(f32x2, f32x2, EACH(fma)(a, b.yx, -c));
  SAME(f32x2, f32x2, f32x2{a.y, b.x});
  SAME(f16x2, f32x2, __builtin_convertvector(a, f16x2));
  SAME(f32, f16x2, __builtin_fmaf(a.x, -EACH(abs)(b.y), c.y));
  SAME(f16x2, f16x2,
       f16x2{f16(__builtin_fmaf(a.x, b.y, as<f32>(c))), f16(__builtin_fmaf(a.y, 2, b.x))});
  SAME(f32, u32, f32(a >> 8 & 0xff) + f32(b >> 16 & 0xff) * f32(c >> 24));

  EQUAL(f32, f32, i8, i8, __builtin_ldexpf(a, b + c), __builtin_ldexpf(a, b + c));
  EQUAL(f64, f64, i32, i8, __builtin_ldexp(a, b), __builtin_ldexp(a, b));
  EQUAL(f16, f16, i8, i8, __builtin_ldexpf16(a, b), f16(__builtin_ldexp(a, b)));
  SAME(f32, f32, mantissa_and_exponent(a));
  SAME(f64, f64, mantissa_and_exponent(a));

  WITHIN(1, f32, f32, f32, f32, __builtin_exp2f(a), __builtin_exp2f(a));
  WITHIN(2, f32, f32, f32, f32, __builtin_expf(a), __builtin_expf(a));
  WITHIN(1, f32, f32, f32, f32, __builtin_log2f(a), __builtin_log2f(a));
  WITHIN(2, f32, f32, f32, f32, __builtin_logf(a), __builtin_logf(a));
  WITHIN(2, f32, f32, f32, f32, __builtin_log10f(a), __builtin_log10f(a));
  WITHIN(1, f16, f16, f16, f16, __builtin_exp2f16(a), f16(__builtin_exp2f(a)));
  WITHIN(1, f16, f16, f16, f16, __builtin_log2f16(a), f16(__builtin_log2f(a)));
  // The sine's error is absolute, hence the offset.
  WITHIN(4, f32, i16, i16, i16, 3 + __builtin_sinf(angle(a)), 3 + __builtin_sinf(angle(a)));
  WITHIN(4, f32, i16, i16, i16, 3 + __builtin_cosf(angle(a)), 3 + __builtin_cosf(angle(a)));
  return verdict("floating");
}
