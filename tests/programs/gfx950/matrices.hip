// gfx950's scaled and sparse matrix products, and its transposing reads. The host lays each matrix
// out over the lanes as the tables of the CDNA4 manual show it.
#include "../differential.h"

#include <array>
#include <hip/amd_detail/amd_hip_ocp_host.hpp>

using Format = fcbx::Encoding;
using Registers = Vector<i32, 8>;

template <Format F> u32 code_of(f32 value) { return fcbx::from_float<f32, F, false>(value, 0); }

struct Type {
  unsigned width;
  u32 (*encode)(f32);
};

// The first five are in the order of their codes in CBSZ and BLGP.
constexpr Type kTypes[] = {
    {8, code_of<Format::E4M3Mx>},
    {8, code_of<Format::E5M2Mx>},
    {6, code_of<Format::E2M3>},
    {6, code_of<Format::E3M2>},
    {4, code_of<Format::E2M1>},
    {16, [](f32 value) -> u32 { return as<u16>(f16(value)); }},
    {8, [](f32 value) -> u32 { return u8(i8(value)); }},
};
enum TypeCode { kFp8, kBf8, kFp6, kBf6, kFp4, kF16, kI8 };

// Whole numbers that every type holds, and whose sums are exact in any order.
static f32 factor(unsigned matrix, unsigned row, unsigned k) {
  return static_cast<f32>(static_cast<int>(scramble(matrix << 16 | row << 8 | k) % 9) - 4);
}

static void put(Registers &registers, unsigned item, Type type, f32 value) {
  for (unsigned bit = 0; bit < type.width; ++bit) {
    const unsigned place = item * type.width + bit;
    registers[place / 32] |= static_cast<i32>((type.encode(value) >> bit & 1) << place % 32);
  }
}

// A lane has successive values of k. In eight registers, it has a run from each half of the depth.
static Registers lay_out(unsigned matrix, unsigned lane, unsigned size, unsigned depth, Type type) {
  const unsigned count = size * depth / kWave, run = count * type.width == 256 ? count / 2 : count;
  Registers registers = 0;
  for (unsigned item = 0; item < count; ++item) {
    const unsigned k = item / run * (depth / 2) + lane / size * run + item % run;
    put(registers, item, type, factor(matrix, lane % size, k));
  }
  return registers;
}

// `extra` has the two scales, or the indices of a sparse matrix.
template <int Size, class Out, class Product>
__global__ void multiply(Product product, const Registers *a, const Registers *b, const u32 *extra,
                         Out *c) {
  constexpr unsigned groups = kWave / Size, items = Size / groups;
  const unsigned lane = THREAD_ID;
  const Vector<Out, items> sums =
      product(a[lane], b[lane], Vector<Out, items>(1), extra[lane], extra[kWave + lane]);
  for (unsigned n = 0; n < items; ++n)
    c[((n / 4 * groups + lane / Size) * 4 + n % 4) * Size + lane % Size] = sums[n];
}

// Each byte is an exponent near 127.
static u32 scale_bytes(size_t i) { return 0x7e7e7e7e + (scramble(i) & 0x03030303); }

// A byte of -1 stands for no scale.
static f64 scale(unsigned index, int byte) {
  return byte < 0 ? 1 : __builtin_ldexp(1, static_cast<u8>(scale_bytes(index) >> 8 * byte) - 127);
}

template <int Size, class Product>
void check_scaled(const char *what, Product product, Type type_a, Type type_b, int byte_a,
                  int byte_b) {
  constexpr unsigned depth = 2048 / Size;
  const Array<Registers> a(kWave, [&](size_t n) { return lay_out(0, n, Size, depth, type_a); });
  const Array<Registers> b(kWave, [&](size_t n) { return lay_out(1, n, Size, depth, type_b); });
  const Array<u32> scales(2 * kWave, scale_bytes);
  Array<f32> c(Size * Size);
  multiply<Size><<<1, kWave>>>(product, a.device(), b.device(), scales.device(), c.device());
  expect(what, c, [&](size_t i) {
    const unsigned row = i / Size, column = i % Size;
    f64 sum = 1;
    for (unsigned k = 0; k < depth; ++k) {
      const unsigned first_lane = k / 32 * Size;
      sum += factor(0, row, k) * scale(first_lane + row, byte_a) * factor(1, column, k) *
             scale(kWave + first_lane + column, byte_b);
    }
    return sum;
  });
}

// The compiler takes two constant scales of 0 to mean the instruction without scales.
#define SCALED(Size, Depth, A, B, byte_a, byte_b)                                                  \
  check_scaled<Size>(                                                                              \
      #Size " " #A " " #B " " #byte_a,                                                             \
      [] __device__(Registers a, Registers b, auto c, u32 x, u32 y) {                              \
        return __builtin_amdgcn_mfma_scale_f32_##Size##x##Size##x##Depth##_f8f6f4(                 \
            a, b, c, A, B, (byte_a) & 3, (byte_a) < 0 ? 0 : x, (byte_b) & 3,                       \
            (byte_b) < 0 ? 0 : y);                                                                 \
      },                                                                                           \
      kTypes[A], kTypes[B], byte_a, byte_b)

// Which of the four columns from k on hold the `second` or the first value of a row of A.
static unsigned column_of(unsigned row, unsigned k, bool second) {
  const unsigned pairs[6][2] = {{0, 1}, {0, 2}, {0, 3}, {1, 2}, {1, 3}, {2, 3}};
  return pairs[scramble(row << 8 | k / 4) % 6][second ? 1 : 0];
}

// `first_bit` is where the set of indices that ABID chooses starts.
template <int Size, int Depth, class Out, class Product>
void check_sparse(const char *what, Product product, Type type_a, Type type_b, int first_bit) {
  constexpr unsigned count = Size * Depth / kWave / 2;
  const auto first_k = [](size_t lane, unsigned item) {
    return lane / Size * count * 2 + item / 2 * 4;
  };
  const auto column = [&](size_t lane, unsigned item) {
    return column_of(lane % Size, first_k(lane, item), item % 2 == 1);
  };
  const Array<Registers> a(kWave, [&](size_t lane) {
    Registers registers = 0;
    for (unsigned item = 0; item < count; ++item)
      put(registers, item, type_a,
          factor(0, lane % Size, first_k(lane, item) + column(lane, item)));
    return registers;
  });
  const Array<u32> indices(2 * kWave, [&](size_t lane) {
    u32 packed = 0;
    for (unsigned item = 0; item < count; ++item)
      packed |= column(lane, item) << (first_bit + 2 * item);
    return packed;
  });
  const Array<Registers> b(kWave, [&](size_t n) { return lay_out(1, n, Size, Depth, type_b); });
  Array<Out> c(Size * Size);
  multiply<Size><<<1, kWave>>>(product, a.device(), b.device(), indices.device(), c.device());
  expect(what, c, [&](size_t i) {
    f32 sum = 1;
    for (unsigned k = 0; k < Depth; ++k) {
      const unsigned row = i / Size;
      if (k % 4 == column_of(row, k, false) || k % 4 == column_of(row, k, true))
        sum += factor(0, row, k) * factor(1, i % Size, k);
    }
    return sum;
  });
}

#define SPARSE(Out, Size, Depth, suffix, In, A, B, abid)                                           \
  check_sparse<Size, Depth, Out>(                                                                  \
      #Size #suffix,                                                                               \
      [] __device__(Registers a, Registers b, auto c, u32 indices, u32) {                          \
        return __builtin_amdgcn_smfmac_##Out##_##Size##x##Size##x##Depth##suffix(                  \
            as<Vector<In, 16 / sizeof(In)>>(Vector<i32, 4>(a.lo)),                                 \
            as<Vector<In, 32 / sizeof(In)>>(b), c, indices, 0, abid);                              \
      },                                                                                           \
      kTypes[A], kTypes[B], 16 * (abid))

// LDS holds a matrix of 16 columns for each 16 lanes. Its rows lie `kPitch` bytes apart, and
// neighbouring lanes read neighbouring parts of a row.
constexpr unsigned kPitch = 48, kLdsBytes = kWave * kPitch;
static u8 lds_byte(size_t i) { return static_cast<u8>(scramble(i)); }

template <class Read>
__global__ void transpose(Read read, unsigned lanes_per_row, const u8 *in, u32 *out) {
  __shared__ __attribute__((aligned(16))) u8 lds[kLdsBytes];
  const unsigned lane = THREAD_ID;
  for (unsigned i = lane; i < kLdsBytes; i += kWave)
    lds[i] = in[i];
  SYNC_THREADS();
  const Vector<i32, 3> got = read(lds + lane / lanes_per_row * kPitch + lane % lanes_per_row * 8);
  for (unsigned n = 0; n < 3; ++n)
    out[3 * lane + n] = got[n];
}

template <class Read> void check_transposed(const char *what, unsigned width, Read read) {
  const unsigned rows = width == 6 ? 16 : 64 / width;
  const Array<u8> in(kLdsBytes, lds_byte);
  Array<u32> out(3 * kWave);
  transpose<<<1, kWave>>>(read, 16 / rows, in.device(), out.device());
  expect(what, out, [&](size_t i) {
    const unsigned lane = i / 3;
    u32 dword = 0;
    for (unsigned bit = i % 3 * 32; bit < (i % 3 + 1) * 32 && bit < rows * width; ++bit) {
      const unsigned row = lane / 16 * rows + bit / width, in_row = lane % 16 * width + bit % width;
      dword |= (lds_byte(row * kPitch + in_row / 8) >> in_row % 8 & 1U) << bit % 32;
    }
    return dword;
  });
}

template <class T, int N> using InLds = __attribute__((address_space(3))) Vector<T, N> *;

#define TRANSPOSED(width, name, T, N)                                                              \
  check_transposed(#name, width, [] __device__(u8 *address) {                                      \
    const auto got = __builtin_amdgcn_ds_read_##name((InLds<T, N>)address);                        \
    Vector<i32, 3> dwords = 0;                                                                     \
    __builtin_memcpy(&dwords, &got, sizeof(T) * (N));                                              \
    return dwords;                                                                                 \
  })

int main() {
  SCALED(16, 128, kFp8, kBf8, 0, 1);
  SCALED(16, 128, kFp4, kFp4, 2, 3);
  SCALED(16, 128, kFp8, kFp4, 1, 0);
  SCALED(16, 128, kFp6, kBf8, 3, 2);
  SCALED(16, 128, kBf6, kFp8, -1, -1);
  SCALED(32, 64, kBf8, kFp8, 3, 0);
  SCALED(32, 64, kFp4, kBf6, 1, 2);
  SCALED(32, 64, kFp6, kFp8, 0, 3);
  SCALED(32, 64, kFp8, kFp4, -1, -1);

  SPARSE(f32, 16, 64, _f16, f16, kF16, kF16, 0);
  SPARSE(f32, 32, 32, _f16, f16, kF16, kF16, 1);
  SPARSE(i32, 16, 128, _i8, i32, kI8, kI8, 0);
  SPARSE(f32, 16, 128, _fp8_fp8, i32, kFp8, kFp8, 0);
  SPARSE(f32, 32, 64, _bf8_fp8, i32, kBf8, kFp8, 0);

  TRANSPOSED(4, tr4_b64_v2i32, i32, 2);
  TRANSPOSED(6, tr6_b96_v3i32, i32, 3);
  TRANSPOSED(8, tr8_b64_v2i32, i32, 2);
  TRANSPOSED(16, tr16_b64_v4i16, i16, 4);
  return verdict("matrices");
}
