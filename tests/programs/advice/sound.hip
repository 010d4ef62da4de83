// Kernels as a textbook would have them. None may get any advice.
#include "common.h"

KERNEL saxpy(const float *x, float *y, unsigned count) {
  const unsigned index = GLOBAL_ID;
  if (index < count)
    y[index] += 2 * x[index];
}

KERNEL saxpy_strided(const float *x, float *y, unsigned count, unsigned threads) {
  for (unsigned index = GLOBAL_ID; index < count; index += threads)
    y[index] += 2 * x[index];
}

KERNEL copy_wide(const Float4 *in, Float4 *out, unsigned count, unsigned threads) {
  for (unsigned index = GLOBAL_ID; index < count; index += threads)
    out[index] = in[index];
}

KERNEL transpose(const float *__restrict__ in, float *__restrict__ out) {
  constexpr unsigned side = 512;
  __shared__ float tile[64][65];
  const unsigned lane = THREAD_ID % 64, wave = THREAD_ID / 64;
  const unsigned left = BLOCK_ID % (side / 64) * 64, top = BLOCK_ID / (side / 64) * 64;
#pragma unroll
  for (unsigned step = 0; step < 16; ++step)
    tile[step * 4 + wave][lane] = in[(top + step * 4 + wave) * side + left + lane];
  SYNC_THREADS();
#pragma unroll
  for (unsigned step = 0; step < 16; ++step)
    out[(left + step * 4 + wave) * side + top + lane] = tile[lane][step * 4 + wave];
}

KERNEL tree_sum(const Word4 *in, unsigned *total) {
  __shared__ unsigned sums[kBlock];
  const Word4 own = in[GLOBAL_ID];
  sums[THREAD_ID] = own.x + own.y + own.z + own.w;
  SYNC_THREADS();
  for (unsigned half = kBlock / 2; half > 0; half /= 2) {
    if (THREAD_ID < half)
      sums[THREAD_ID] += sums[THREAD_ID + half];
    SYNC_THREADS();
  }
  if (THREAD_ID == 0)
    __atomic_fetch_add(total, sums[0], __ATOMIC_RELAXED);
}

KERNEL stencil(const float *__restrict__ in, float *__restrict__ out) {
  constexpr unsigned width = 1024;
  const unsigned at = GLOBAL_ID + width;
  out[at] = in[at] + 0.25F * (in[at - 1] + in[at + 1] + in[at - width] + in[at + width]);
}

KERNEL arithmetic(const float *in, float *out) {
  out[GLOBAL_ID] = polynomial<200>(in[GLOBAL_ID], 0.5F);
}

KERNEL fast_sigmoid(float *out, unsigned passes) {
  float value = GLOBAL_ID;
#pragma nounroll
  for (unsigned pass = 0; pass < passes; ++pass)
    value = __builtin_amdgcn_rcpf(1 + __builtin_amdgcn_exp2f(-value));
  out[GLOBAL_ID] = value;
}

KERNEL hash_digits(unsigned *out, unsigned passes) {
  unsigned value = GLOBAL_ID;
#pragma nounroll
  for (unsigned pass = 0; pass < passes; ++pass)
    value = value / 10 + value % 7 * 0x9e3779b9U;
  out[GLOBAL_ID] = value;
}

KERNEL matrix_products(const Half4 *in, Float16 *out, unsigned passes) {
  const Half4 a = in[GLOBAL_ID], b = in[kThreads + GLOBAL_ID];
  Float16 sum = 0;
#pragma nounroll
  for (unsigned pass = 0; pass < passes; ++pass)
    sum = __builtin_amdgcn_mfma_f32_32x32x8f16(a, b, sum, 0, 0, 0);
  for (int part = 0; part < 16; ++part)
    reinterpret_cast<float *>(out)[part * kThreads + GLOBAL_ID] = sum[part];
}

KERNEL tiled_product(const float *__restrict__ a, const float *__restrict__ b, float *c) {
  constexpr unsigned side = 128, depth = 128, tile = 16;
  __shared__ float of_a[tile][tile], of_b[tile][tile];
  const unsigned x = THREAD_ID % tile, y = THREAD_ID / tile;
  const unsigned column = BLOCK_ID % (side / tile) * tile + x,
                 row = BLOCK_ID / (side / tile) * tile + y;
  float sum = 0;
#pragma nounroll
  for (unsigned start = 0; start < depth; start += tile) {
    of_a[y][x] = a[row * depth + start + x];
    of_b[y][x] = b[(start + y) * side + column];
    SYNC_THREADS();
    for (unsigned step = 0; step < tile; ++step)
      sum += of_a[y][step] * of_b[step][x];
    SYNC_THREADS();
  }
  c[row * side + column] = sum;
}

KERNEL scatter_add(unsigned *sums) {
  for (unsigned step = 0; step < 8; ++step)
    __atomic_fetch_add(&sums[step * kThreads + GLOBAL_ID], step, __ATOMIC_RELAXED);
}

// Its waves only wait for their one store, but memory could take the data no faster.
KERNEL fill(float *out) { out[GLOBAL_ID] = 1; }

int main() {
  constexpr unsigned full = 2 * kWorkgroups, threads = full * kBlock;
  auto *in = allocate<float>(), *out = allocate<float>();
  saxpy<<<4 * full, kBlock>>>(in, out, 4 * threads - 100);
  saxpy_strided<<<full, kBlock>>>(in, out, 16 * threads - 100, threads);
  copy_wide<<<full, kBlock>>>(allocate<Float4>(), allocate<Float4>(), 8 * threads, threads);
  transpose<<<64, kBlock>>>(in, out);
  tree_sum<<<2 * full, kBlock>>>(allocate<Word4>(), allocate<unsigned>());
  stencil<<<4 * full, kBlock>>>(in, out);
  arithmetic<<<full, kBlock>>>(in, out);
  fast_sigmoid<<<kWorkgroups, kBlock>>>(out, 64);
  hash_digits<<<kWorkgroups, kBlock>>>(allocate<unsigned>(), 64);
  matrix_products<<<kWorkgroups, kBlock>>>(allocate<Half4>(), allocate<Float16>(), 64);
  tiled_product<<<64, kBlock>>>(in, allocate<float>(), out);
  scatter_add<<<kWorkgroups, kBlock>>>(allocate<unsigned>());
  fill<<<8 * full, kBlock>>>(out);
  CHECK(hipDeviceSynchronize());
}
