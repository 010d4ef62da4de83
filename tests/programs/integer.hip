// Integer arithmetic of 8 to 128 bits, alone and packed.
#include "differential.h"

#define MIN __builtin_elementwise_min
#define MAX __builtin_elementwise_max

template <class T> BOTH T lesser(T a, T b) { return a < b ? a : b; }
template <class T> BOTH T greater(T a, T b) { return a > b ? a : b; }

// A divisor for which the quotient exists.
template <class T> BOTH T divisor(T value) { return value == 0 || value == T(-1) ? 7 : value; }

// Several results in one, so that one kernel checks them all.
template <class... T> BOTH u64 all(T... results) {
  u64 mixed = 0;
  ((mixed = mixed * 0x100000001b3 + static_cast<u64>(results)), ...);
  return mixed;
}

template <class T> BOTH u64 overflows(T a, T b) {
  T sum, difference, product;
  const bool flags[] = {__builtin_add_overflow(a, b, &sum),
                        __builtin_sub_overflow(a, b, &difference),
                        __builtin_mul_overflow(a, b, &product)};
  return all(sum, difference, product, flags[0], flags[1], flags[2]);
}

template <class T> void any_sign() {
  constexpr int width = 8 * sizeof(T);
  SAME(u64, T, overflows(a, b));
  SAME(u64, T, all(T(a / divisor(b)), T(a % divisor(c)), T(a / 7), T(b % 100), T(c / 16)));
  SAME(u64, T, all(T(a >> (b & (width - 1))), T(c >> 3), T(c >> (width - 1)), T(a >> 2 & 31)));
  SAME(u64, T,
       all(a < b, a <= c, b == c, a != b, c > a, b >= a, a > 100, b == T(-1234), c <= 9999));
  SAME(u64, T, all(lesser(a, b), greater(b, c), a < c ? b : a));
  SAME(T, T, lesser(lesser(a, b), c));
  SAME(T, T, greater(greater(a, b), c));
  SAME(T, T, greater(lesser(a, b), lesser(greater(a, b), c)));
  SAME(T, T, lesser<T>(greater<T>(a, 3), 100));
  SAME(u64, T, all(i8(a), u8(b), i16(c), u16(a), i32(b), u32(c)));
}

template <class T> void without_sign() {
  constexpr int width = 8 * sizeof(T);
  any_sign<T>();
  SAME(T, T, 1U * a * b + c);
  SAME(T, T, a + b + c);
  SAME(u64, T, all(T(a - b), T(1000 - c), T((a ^ b) + c), T((a << 3) + b), T((a + b) << 2), T(-a)));
  SAME(u64, T, all(T(a & b), T(a | ~c), T(~(a ^ c)), T(a & ~b), T(~(b & c)), T(~(a | b))));
  SAME(u64, T, all(T((a & b) | (~a & c)), T(a | b | c), T((b & c) | a), T(a << 5 | c)));
  SAME(u64, T,
       all(T(1U * a << (b % width)), T(a >> (b % width) & ((T{1} << (c % width)) - 1)),
           T(((T{1} << (a % width)) - 1) << (b % width)), a >> (c % width) & 1, T(a | T{1} << 6),
           T(b & ~(T{1} << (width - 1)))));
  SAME(u64, T, all(T(a << (b % width) | a >> (T(-b) % width)), T(a << 3 | c >> (width - 3))));
  SAME(u64, T, all(__builtin_popcountg(a), __builtin_clzg(b, width), __builtin_ctzg(c, -1)));
  SAME(T, T, T(greater(a, b) - lesser(a, b)) + c);
}

template <class T> void with_sign() {
  any_sign<T>();
  SAME(T, T, a < 0 ? T(0 - u64(a)) : a);
  SAME(f64, T, f64(a));
}

template <class T, int N> void packed() {
  using V = Vector<T, N>;
  using U = Vector<std::make_unsigned_t<T>, N>;
  SAME(U, U, a * b + c);
  SAME(U, U, (a - b.s1) ^ (c + 5) ^ a.s0 * c);
  SAME(V, V, a >> (b & 7));
  SAME(U, U, (a << (b & 7)) + (c >> 3));
  SAME(V, V, MAX(MIN(a, b), c));
  SAME(V, V, a < b ? c : b);
  SAME(V, V, __builtin_elementwise_add_sat(a, b) ^ __builtin_elementwise_sub_sat(b, c));
  using Wide = Vector<i32, N>;
  SAME(Wide, V, __builtin_convertvector(a, Wide) - __builtin_convertvector(b, Wide));
  SAME(V, Wide, __builtin_convertvector(a ^ b, V));
}

int main() {
  without_sign<u8>();
  without_sign<u16>();
  without_sign<u32>();
  without_sign<u64>();
  with_sign<i8>();
  with_sign<i16>();
  with_sign<i32>();
  with_sign<i64>();
  packed<u8, 4>();
  packed<i8, 4>();
  packed<u16, 2>();
  packed<i16, 4>();

  SAME(u64, u32, u64(a) * b + c);
  SAME(i64, i32, i64(a) * b + c);
  SAME(u64, u32, all(u64(a) * b >> 32, i64(i32(a)) * i32(c) >> 32));
  SAME(u64, u32, all(u64(a & 0xffffff) * (b >> 8), (a >> 8) * (b & 0xffffff) + c));
  SAME(u64, i32, all(i64(a >> 8) * (b >> 9), (a >> 20) * (b >> 14) + (c >> 2)));
  SAME(u64, u64, static_cast<unsigned __int128>(a) * b >> 64);
  SAME(i64, i64, (static_cast<__int128>(a) * b - c) >> (c & 127));
  SAME(u64, u32, all(__builtin_elementwise_add_sat(a, b), __builtin_elementwise_sub_sat(b, c)));
  SAME(u64, i32, all(__builtin_elementwise_add_sat(a, b), __builtin_elementwise_sub_sat(b, c)));
  SAME(u64, u64, all(__builtin_bswap16(a), __builtin_bswap32(b), __builtin_bswap64(c)));
  SAME(u64, u64,
       all(__builtin_bitreverse8(a), __builtin_bitreverse32(b), __builtin_bitreverse64(c)));
  SAME(u64, i64, all(__builtin_clrsb(i32(a)), __builtin_clrsbll(b), __builtin_parityll(c)));
  SAME(u32, u32, (a & 0xff00) | (b >> 24) | (c << 16));
  SAME(u32, u32, (a >> 16) + (b & 0xff) * (c >> 8 & 0xff) + u32(i8(c >> 16)));
  SAME(u64, u32,
       all((a & 0xffff) | b << 16, (a & 0xffff) | (c & 0xffff0000), b >> 16 | (c & 0xffff0000)));
  return verdict("integer");
}
