// Transposes a matrix in three ways, whose accesses have known strides.
#include "hipmin.h"

#define KERNEL extern "C" __global__ void
// Keeps the compiler from joining the accesses of neighbouring iterations.
#define ONE_AT_A_TIME _Pragma("clang loop unroll(disable) vectorize(disable) interleave(disable)")

constexpr unsigned kOrder = 256;
constexpr unsigned kTile = 64;
constexpr unsigned kTilesPerRow = kOrder / kTile;

// A wave reads 64 neighbouring floats of a row, and writes them down a column.
KERNEL direct(const float *from, float *to) {
  const unsigned row = GLOBAL_ID / kOrder;
  const unsigned column = GLOBAL_ID % kOrder;
  to[column * kOrder + row] = from[row * kOrder + column];
}

// A wave writes the rows of a tile to LDS, and reads its columns.
template <unsigned kRowLength> static __device__ void through_lds(const float *from, float *to) {
  __shared__ float tile[kTile][kRowLength];
  const unsigned top = BLOCK_ID / kTilesPerRow * kTile;
  const unsigned left = BLOCK_ID % kTilesPerRow * kTile;
  ONE_AT_A_TIME
  for (unsigned row = 0; row < kTile; ++row)
    tile[row][THREAD_ID] = from[(top + row) * kOrder + left + THREAD_ID];
  SYNC_THREADS();
  ONE_AT_A_TIME
  for (unsigned row = 0; row < kTile; ++row)
    to[(left + row) * kOrder + top + THREAD_ID] = tile[THREAD_ID][row];
}

KERNEL tiled(const float *from, float *to) { through_lds<kTile>(from, to); }

KERNEL padded(const float *from, float *to) { through_lds<kTile + 1>(from, to); }

static float matrix[kOrder * kOrder];

int main() {
  for (unsigned index = 0; index < kOrder * kOrder; ++index)
    matrix[index] = static_cast<float>(index);
  float *first = nullptr;
  float *second = nullptr;
  CHECK(hipMalloc(reinterpret_cast<void **>(&first), sizeof matrix));
  CHECK(hipMalloc(reinterpret_cast<void **>(&second), sizeof matrix));
  CHECK(hipMemcpy(first, matrix, sizeof matrix, hipMemcpyHostToDevice));
  direct<<<kOrder * kOrder / 256, 256>>>(first, second);
  tiled<<<kTilesPerRow * kTilesPerRow, kTile>>>(second, first);
  padded<<<kTilesPerRow * kTilesPerRow, kTile>>>(first, second);
  CHECK(hipMemcpy(matrix, second, sizeof matrix, hipMemcpyDeviceToHost));

  for (unsigned index = 0; index < kOrder * kOrder; ++index) {
    const unsigned origin = index % kOrder * kOrder + index / kOrder;
    if (matrix[index] != static_cast<float>(origin))
      return 1;
  }
  puts("check passed");
}
