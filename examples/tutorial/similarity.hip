// Scales some vectors, and takes the dot product of every pair. One kernel is needlessly slow.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <vector>

constexpr int VECTORS = 128, LENGTH = 256, TILE = 32, STEPS = 4;

__global__ void scale(float *vectors, float factor) {
  vectors[blockIdx.x * blockDim.x + threadIdx.x] *= factor;
}

// A workgroup computes one tile of the products, from two tiles of vectors that it keeps in LDS.
__global__ void dots(const float *vectors, float *products) {
  __shared__ float rows[TILE][TILE];
  __shared__ float columns[TILE][TILE];
  const int x = threadIdx.x, y = threadIdx.y;
  const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
  float sum = 0;
  for (int start = 0; start < LENGTH; start += TILE) {
    rows[y][x] = vectors[(top + y) * LENGTH + start + x];
    columns[y][x] = vectors[(left + y) * LENGTH + start + x];
    __syncthreads();
    for (int k = 0; k < TILE; k++) {
      sum += rows[y][k] * columns[x][k];
    }
    __syncthreads();
  }
  products[(top + y) * VECTORS + left + x] = sum;
}

int main() {
  // Every element of vector n is n, so each product is known.
  std::vector<float> vectors(VECTORS * LENGTH), products(VECTORS * VECTORS);
  for (int index = 0; index < VECTORS * LENGTH; index++) {
    vectors[index] = static_cast<float>(index / LENGTH);
  }
  const size_t in_bytes = vectors.size() * sizeof(float);
  const size_t out_bytes = products.size() * sizeof(float);
  float *in = nullptr, *out = nullptr;
  if (hipMalloc(&in, in_bytes) != hipSuccess || hipMalloc(&out, out_bytes) != hipSuccess ||
      hipMemcpy(in, vectors.data(), in_bytes, hipMemcpyHostToDevice) != hipSuccess) {
    std::puts("there is no GPU");
    return 1;
  }

  for (int step = 0; step < STEPS; step++) {
    scale<<<VECTORS, LENGTH>>>(in, -1.0F);
    dots<<<dim3(VECTORS / TILE, VECTORS / TILE), dim3(TILE, TILE)>>>(in, out);
  }

  bool is_right = hipMemcpy(products.data(), out, out_bytes, hipMemcpyDeviceToHost) == hipSuccess;
  for (int index = 0; index < VECTORS * VECTORS; index++) {
    const int expected = (index / VECTORS) * (index % VECTORS) * LENGTH;
    is_right = is_right && products[index] == static_cast<float>(expected);
  }
  std::puts(is_right ? "the result is right" : "the result is wrong");
  return is_right ? 0 : 1;
}
