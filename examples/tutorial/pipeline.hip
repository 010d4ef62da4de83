// Scales a matrix and transposes it, a few times over. One of the two kernels is slower than need
// be.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <vector>

constexpr int SIZE = 256;
constexpr int TILE = 64;
constexpr int ROWS = 4;
constexpr int STEPS = 4;

__global__ void scale(float *matrix, float factor) {
  matrix[blockIdx.x * blockDim.x + threadIdx.x] *= factor;
}

// Goes through a tile in LDS, so that both the reads and the writes of memory are contiguous.
__global__ void transpose(const float *in, float *out) {
  __shared__ float tile[TILE][TILE];
  const int x = threadIdx.x, left = blockIdx.x * TILE, top = blockIdx.y * TILE;
#pragma unroll
  for (int y = 0; y < TILE; y += ROWS) {
    tile[y + threadIdx.y][x] = in[(top + y + threadIdx.y) * SIZE + left + x];
  }
  __syncthreads();
#pragma unroll
  for (int y = 0; y < TILE; y += ROWS) {
    out[(left + y + threadIdx.y) * SIZE + top + x] = tile[x][y + threadIdx.y];
  }
}

int main() {
  std::vector<float> host(SIZE * SIZE);
  for (int index = 0; index < SIZE * SIZE; index++) {
    host[index] = static_cast<float>(index);
  }
  const size_t bytes = host.size() * sizeof(float);
  float *in = nullptr, *out = nullptr;
  if (hipMalloc(&in, bytes) != hipSuccess || hipMalloc(&out, bytes) != hipSuccess ||
      hipMemcpy(in, host.data(), bytes, hipMemcpyHostToDevice) != hipSuccess) {
    std::puts("there is no GPU");
    return 1;
  }

  for (int step = 0; step < STEPS; step++) {
    scale<<<SIZE * SIZE / 256, 256>>>(in, 2.0F);
    transpose<<<dim3(SIZE / TILE, SIZE / TILE), dim3(TILE, ROWS)>>>(in, out);
  }

  bool is_right = hipMemcpy(host.data(), out, bytes, hipMemcpyDeviceToHost) == hipSuccess;
  for (int index = 0; index < SIZE * SIZE; index++) {
    const int mirrored = index % SIZE * SIZE + index / SIZE;
    is_right = is_right && host[index] == static_cast<float>(mirrored * (1 << STEPS));
  }
  std::puts(is_right ? "the result is right" : "the result is wrong");
  return is_right ? 0 : 1;
}
