// c = a * b for row-major n x n matrices, in 16 x 16 tiles staged through LDS.
// Launch it with 16 x 16 workgroups over a grid of n x n, rounded up to whole tiles.

constexpr unsigned kTile = 16;

extern "C" __attribute__((global, amdgpu_flat_work_group_size(256, 256))) void
matmul(const float *a, const float *b, float *c, unsigned n) {
  __attribute__((shared)) float a_tile[kTile][kTile];
  __attribute__((shared)) float b_tile[kTile][kTile];

  const unsigned x = __builtin_amdgcn_workitem_id_x();
  const unsigned y = __builtin_amdgcn_workitem_id_y();
  const unsigned column = __builtin_amdgcn_workgroup_id_x() * kTile + x;
  const unsigned row = __builtin_amdgcn_workgroup_id_y() * kTile + y;

  float sum = 0;
  for (unsigned start = 0; start < n; start += kTile) {
    a_tile[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
    b_tile[y][x] = column < n && start + y < n ? b[(start + y) * n + column] : 0;
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");

    for (unsigned k = 0; k < kTile; ++k)
      sum += a_tile[y][k] * b_tile[k][x];
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  }
  if (row < n && column < n)
    c[row * n + column] = sum;
}
