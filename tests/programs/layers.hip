// Layers of a neural network: softmax, layer norm, and activations in narrow types.
#include "support.h"

constexpr unsigned kRows = 6, kColumns = 333, kBlock = 128;

using Half2 = _Float16 __attribute__((ext_vector_type(2)));

// Combines the values of a workgroup: by shuffles within each wave, and through LDS between them.
template <class Combine> __device__ float across_block(float value, Combine combine) {
  __shared__ float of_wave[kBlock / 64];
  for (unsigned distance = 32; distance > 0; distance /= 2) {
    const int other = __builtin_amdgcn_ds_bpermute((THREAD_ID ^ distance) % 64 * 4,
                                                   __builtin_bit_cast(int, value));
    value = combine(value, __builtin_bit_cast(float, other));
  }
  SYNC_THREADS();
  if (THREAD_ID % 64 == 0)
    of_wave[THREAD_ID / 64] = value;
  SYNC_THREADS();
  return combine(of_wave[0], of_wave[1]);
}

template <class Term> __device__ float row_sum(Term term) {
  float sum = 0;
  for (unsigned i = THREAD_ID; i < kColumns; i += kBlock)
    sum += term(i);
  return across_block(sum, [](float a, float b) { return a + b; });
}

__global__ void softmax(const _Float16 *in, float *out) {
  const _Float16 *row = in + BLOCK_ID * kColumns;
  float most = -__builtin_inff();
  for (unsigned i = THREAD_ID; i < kColumns; i += kBlock)
    most = __builtin_fmaxf(most, row[i]);
  most = across_block(most, [](float a, float b) { return __builtin_fmaxf(a, b); });
  const float total = row_sum([&](unsigned i) { return __builtin_expf(row[i] - most); });
  for (unsigned i = THREAD_ID; i < kColumns; i += kBlock)
    out[BLOCK_ID * kColumns + i] = __builtin_expf(row[i] - most) / total;
}

__global__ void layer_norm(const _Float16 *in, __bf16 *out) {
  const _Float16 *row = in + BLOCK_ID * kColumns;
  const float mean = row_sum([&](unsigned i) -> float { return row[i]; }) / kColumns;
  const float spread = row_sum([&](unsigned i) { return (row[i] - mean) * (row[i] - mean); });
  const float scale = __builtin_amdgcn_rsqf(spread / kColumns + 1e-5F);
  for (unsigned i = THREAD_ID; i < kColumns; i += kBlock)
    out[BLOCK_ID * kColumns + i] = static_cast<__bf16>((row[i] - mean) * scale);
}

__global__ void silu(const Half2 *in, Half2 *out) {
  const Half2 x = in[GLOBAL_ID];
  out[GLOBAL_ID] = x / (static_cast<_Float16>(1) + __builtin_elementwise_exp(-x));
}

__global__ void softplus(const _Float16 *in, float *out) {
  out[GLOBAL_ID] = __builtin_logf(1 + __builtin_expf(in[GLOBAL_ID]));
}

BOTH inline int8_t quantised(float x) {
  return static_cast<int8_t>(__builtin_fminf(__builtin_fmaxf(__builtin_rintf(x * 40), -128), 127));
}

__global__ void quantise(const _Float16 *in, int8_t *out) {
  out[GLOBAL_ID] = quantised(in[GLOBAL_ID]);
}

// Like `expect`, for results that may be off by `tolerance` of their size, or of `floor`.
template <class T, class Expected>
void expect_near(const char *what, Array<T> &got, double tolerance, double floor,
                 Expected expected) {
  expect(what, got, [&](size_t i) {
    const double wanted = expected(i), seen = static_cast<float>(got[i]);
    const double allowed = tolerance * __builtin_fmax(__builtin_fabs(wanted), floor);
    return __builtin_fabs(seen - wanted) <= allowed ? got[i] : static_cast<T>(wanted);
  });
}

int main() {
  const Array<_Float16> in(size_t{kRows} * kColumns,
                           [](size_t i) { return static_cast<float>(scramble(i) % 512) / 64 - 4; });
  const auto x = [&](size_t i) -> double { return static_cast<float>(in[i]); };
  const auto mean_of_row = [&](size_t i, auto function) {
    double sum = 0;
    for (size_t column = 0; column < kColumns; ++column)
      sum += function(x(i - i % kColumns + column));
    return sum / kColumns;
  };

  Array<float> shares(in.size());
  softmax<<<kRows, kBlock>>>(in.device(), shares.device());
  expect_near("softmax", shares, 1e-6, 0, [&](size_t i) {
    return __builtin_exp(x(i)) / kColumns /
           mean_of_row(i, [](double value) { return __builtin_exp(value); });
  });

  Array<__bf16> normed(in.size());
  layer_norm<<<kRows, kBlock>>>(in.device(), normed.device());
  expect_near("layer norm", normed, 1. / 250, 1e-3, [&](size_t i) {
    const double mean = mean_of_row(i, [](double value) { return value; });
    const double variance =
        mean_of_row(i, [&](double value) { return (value - mean) * (value - mean); });
    return (x(i) - mean) / __builtin_sqrt(variance + 1e-5);
  });

  Array<_Float16> gated(size_t{2} * kBlock * 7);
  silu<<<7, kBlock>>>(reinterpret_cast<const Half2 *>(in.device()),
                      reinterpret_cast<Half2 *>(gated.device()));
  expect_near("SiLU", gated, 1. / 500, 0,
              [&](size_t i) { return x(i) / (1 + __builtin_exp(-x(i))); });

  softplus<<<kRows, kColumns>>>(in.device(), shares.device());
  expect_near("softplus", shares, 1e-6, 1,
              [&](size_t i) { return __builtin_log(1 + __builtin_exp(x(i))); });

  Array<int8_t> bytes(in.size());
  quantise<<<kRows, kColumns>>>(in.device(), bytes.device());
  expect("quantise", bytes, [&](size_t i) { return quantised(in[i]); });
  return verdict("layers");
}
