// Matrix products on the matrix cores, one wave for each tile of the result.
#include "differential.h"

constexpr unsigned kSide = 64, kDepth = 64;

// c = a * b, in tiles of Size x Size. In each step a lane supplies Share neighbouring values of k.
template <int Size, int Share, class In, class Out, class Mfma>
__global__ void gemm(Mfma mfma, const In *a, const In *b, Out *c) {
  constexpr unsigned groups = kWave / Size, items = Size / groups;
  // A lane holds runs of four rows of the result, or in double precision single rows.
  constexpr unsigned run = sizeof(Out) == 8 ? 1 : 4;
  const unsigned place = THREAD_ID % Size, group = THREAD_ID / Size;
  const unsigned top = __builtin_amdgcn_workgroup_id_y() * Size, column = BLOCK_ID * Size + place;
  Vector<Out, items> sums = 0;
  for (unsigned k = group * Share; k < kDepth; k += groups * Share) {
    Vector<In, Share> from_a, from_b;
    for (unsigned n = 0; n < Share; ++n) {
      from_a[n] = a[(top + place) * kDepth + k + n];
      from_b[n] = b[(k + n) * kSide + column];
    }
    sums = mfma(from_a, from_b, sums);
  }
  for (unsigned n = 0; n < items; ++n)
    c[(top + (n / run * groups + group) * run + n % run) * kSide + column] = sums[n];
}

// Small whole numbers, whose sums are exact in any order.
static int factor(size_t i) { return static_cast<int>(scramble(i) % 15) - 7; }

template <int Size, int Share, class In, class Out, class Mfma>
void check(const char *what, Mfma mfma, In (*encode)(int)) {
  constexpr size_t count = size_t{kSide} * kDepth;
  Array<In> a(count, [&](size_t i) { return encode(factor(i)); });
  Array<In> b(count, [&](size_t i) { return encode(factor(count + i)); });
  Array<Out> c(size_t{kSide} * kSide);
  gemm<Size, Share>
      <<<dim3(kSide / Size, kSide / Size), kWave>>>(mfma, a.device(), b.device(), c.device());
  expect(what, c, [](size_t i) {
    int sum = 0;
    for (size_t k = 0; k < kDepth; ++k)
      sum += factor(i / kSide * kDepth + k) * factor(count + k * kSide + i % kSide);
    return sum;
  });
}

template <class T> T converted(int value) { return static_cast<T>(value); }
static i16 bfloat(int value) { return static_cast<i16>(as<u32>(static_cast<f32>(value)) >> 16); }

#define GEMM(Size, Share, In, Out, encode, ...)                                                    \
  check<Size, Share, In, Out>(                                                                     \
      #__VA_ARGS__, [] __device__(auto a, auto b, auto c) { return __VA_ARGS__; }, encode)
#define MFMA(name, a, b, c) __builtin_amdgcn_mfma_##name(a, b, c, 0, 0, 0)

// gfx90a takes four bytes from each lane where its successors take eight.
#ifdef __gfx90a__
#define BYTES(size, short_k, long_k)                                                               \
  MFMA(i32_##size##short_k##i8, as<i32>(a.hi), as<i32>(b.hi),                                      \
       MFMA(i32_##size##short_k##i8, as<i32>(a.lo), as<i32>(b.lo), c))
#else
#define BYTES(size, short_k, long_k) MFMA(i32_##size##long_k##_i8, as<i64>(a), as<i64>(b), c)
#endif

// Outer products in several blocks at once. Lane l supplies row and column l % Size of block
// l / Size.
template <int Size, class Mfma> __global__ void outer(Mfma mfma, const f32 *factors, f32 *c) {
  const unsigned lane = THREAD_ID, groups = kWave / Size;
  const Vector<f32, Size> sums = mfma(factors[lane], factors[kWave + lane], Vector<f32, Size>(1));
  for (unsigned n = 0; n < Size; ++n)
    c[((n / 4 * groups + lane / Size) * 4 + n % 4) * Size + lane % Size] = sums[n];
}

template <int Size, class Mfma, class Lanes>
void check_outer(const char *what, Mfma mfma, Lanes lanes) {
  Array<f32> factors(2 * kWave, factor), c(size_t{kWave} * Size);
  outer<Size><<<1, kWave>>>(mfma, factors.device(), c.device());
  expect(what, c, [&](size_t i) {
    size_t a = i / Size, b = a / Size * Size + i % Size;
    lanes(a, b);
    return factors[a] * factors[kWave + b] + 1;
  });
}

// `change` turns the lanes a and b into those that the broadcast controls select.
#define OUTER(Size, cbsz, abid, blgp, change)                                                      \
  check_outer<Size>(                                                                               \
      #Size " " #change,                                                                           \
      [] __device__(f32 a, f32 b, auto c) {                                                        \
        return __builtin_amdgcn_mfma_f32_##Size##x##Size##x1f32(a, b, c, cbsz, abid, blgp);        \
      },                                                                                           \
      [](size_t &a, size_t &b) { change; })

int main() {
  GEMM(16, 1, f32, f32, converted, MFMA(f32_16x16x4f32, a[0], b[0], c));
  GEMM(32, 1, f32, f32, converted, MFMA(f32_32x32x2f32, a[0], b[0], c));
  GEMM(16, 1, f64, f64, converted, MFMA(f64_16x16x4f64, a[0], b[0], c));
  GEMM(16, 4, f16, f32, converted, MFMA(f32_16x16x16f16, a, b, c));
  GEMM(32, 4, f16, f32, converted, MFMA(f32_32x32x8f16, a, b, c));
  GEMM(16, 4, i16, f32, bfloat, MFMA(f32_16x16x16bf16_1k, a, b, c));
  GEMM(32, 4, i16, f32, bfloat, MFMA(f32_32x32x8bf16_1k, a, b, c));
  GEMM(16, 8, i8, i32, converted, BYTES(16x16x, 16, 32));
  GEMM(32, 8, i8, i32, converted, BYTES(32x32x, 8, 16));

  OUTER(4, 0, 0, 0, );
  OUTER(16, 0, 0, 0, );
  OUTER(32, 0, 0, 0, );
  OUTER(4, 2, 3, 0, a = a / 16 * 16 + 12 + a % 4);
  OUTER(32, 1, 1, 1, (a = 32 + a % 32, b %= 32));
  OUTER(16, 0, 0, 3, b = (b + 16) % 64);
  OUTER(16, 0, 0, 6, b = 32 + b % 16);
  return verdict("mfma");
}
