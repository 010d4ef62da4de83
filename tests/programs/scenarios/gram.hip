// Two kernels for the HTML page to show. `gram` reads its tile with a bank conflict, which a
// PADDING of 4 relieves. Usage: gram ROUNDS PASSES [crash]
#include "support.h"

constexpr unsigned TILE = 64, WAVES = 4, WIDTH = 512;
constexpr unsigned PADDING = 0;

// Multiplies a matrix of TILE rows by its own transpose. Each wave makes one row.
extern "C" __global__ void gram(const float *a, float *product) {
  __shared__ float tile[TILE][TILE + PADDING];
  const unsigned lane = THREAD_ID % TILE, wave = THREAD_ID / TILE;
  const unsigned row = BLOCK_ID * WAVES + wave;
  float sum = 0;

#pragma nounroll
  for (unsigned left = 0; left < WIDTH; left += TILE) {
    for (unsigned i = 0; i < TILE; i += WAVES)
      tile[i + wave][lane] = a[(i + wave) * WIDTH + left + lane];
    SYNC_THREADS();

#pragma unroll
    for (unsigned k = 0; k < TILE; ++k)
      sum += tile[row][k] * tile[lane][k];
    SYNC_THREADS();
  }
  product[row * TILE + lane] = sum;
}

// Brings each value nearer to 2.
extern "C" __global__ void relax(float *values, unsigned passes) {
  float value = values[GLOBAL_ID];
#pragma nounroll
  for (unsigned pass = 0; pass < passes; ++pass)
    value = value * 0.5F + 1;
  values[GLOBAL_ID] = value;
}

int main(int count, char **words) {
  if (count < 3)
    return 2;
  const auto rounds = static_cast<unsigned>(strtoul(words[1], nullptr, 10));
  const auto passes = static_cast<unsigned>(strtoul(words[2], nullptr, 10));
  const bool crashes = count > 3;
  constexpr unsigned BLOCK = TILE * WAVES, BLOCKS = TILE / WAVES;
  const Array<float> a(size_t{TILE} * WIDTH, [](size_t i) { return scramble(i) % 8; });
  Array<float> product(size_t{TILE} * TILE), values(product.size(), zero);
  for (unsigned round = 0; round < rounds; ++round) {
    gram<<<BLOCKS, BLOCK>>>(a.device(), product.device());
    relax<<<BLOCKS, BLOCK>>>(crashes ? nullptr : values.device(), passes);
  }
  expect("gram", product, [&](size_t i) {
    float sum = 0;
    for (size_t k = 0; k < WIDTH; ++k)
      sum += a[i / TILE * WIDTH + k] * a[i % TILE * WIDTH + k];
    return sum;
  });
  expect("relax", values, [](size_t) { return 2; });
  return verdict("gram");
}
