// Workgroups that cooperate through LDS and barriers.
#include "support.h"

constexpr unsigned kBlock = 256;

__global__ void reduce(const unsigned *values, unsigned *sums) {
  __shared__ unsigned partial[kBlock];
  const unsigned own = THREAD_ID;
  partial[own] = values[GLOBAL_ID];
  for (unsigned stride = kBlock / 2; stride > 0; stride /= 2) {
    SYNC_THREADS();
    if (own < stride)
      partial[own] += partial[own + stride];
  }
  if (own == 0)
    sums[BLOCK_ID] = partial[0];
}

// Its LDS is sized at launch, and its workgroups have two dimensions.
__global__ void transpose(const double *in, double *out, unsigned side) {
  extern __shared__ double tile[];
  const unsigned size = BLOCK_SIZE, x = THREAD_ID, y = __builtin_amdgcn_workitem_id_y();
  const unsigned left = BLOCK_ID * size, top = __builtin_amdgcn_workgroup_id_y() * size;
  tile[y * (size + 1) + x] = in[(top + y) * side + left + x];
  SYNC_THREADS();
  out[(left + y) * side + top + x] = tile[x * (size + 1) + y];
}

int main() {
  const unsigned blocks = 64;
  Array<unsigned> values(size_t{blocks} * kBlock, scramble);
  Array<unsigned> sums(blocks);
  reduce<<<blocks, kBlock>>>(values.device(), sums.device());
  expect("reduce", sums, [&](size_t block) {
    unsigned sum = 0;
    for (unsigned i = 0; i < kBlock; ++i)
      sum += values[block * kBlock + i];
    return sum;
  });

  const unsigned side = 96, size = 12;
  Array<double> in(size_t{side} * side, [](size_t i) { return i; });
  Array<double> out(in.size());
  transpose<<<dim3(side / size, side / size), dim3(size, size),
              sizeof(double) * size *(size + 1)>>>(in.device(), out.device(), side);
  expect("transpose", out, [&](size_t i) { return in[i % side * side + i / side]; });
  return verdict("reduce");
}
