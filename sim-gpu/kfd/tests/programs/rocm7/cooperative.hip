// A cooperative launch, in which each workgroup reads what its neighbour wrote before a grid sync.
#include <hip/hip_runtime.h>

#include <hip/hip_cooperative_groups.h>

constexpr unsigned kGroups = 4;

__global__ void rotate(unsigned *first, unsigned *second) {
  // The later workgroups come late, so that without the sync an earlier one would read a zero.
  for (unsigned nap = 0; nap < 20 * blockIdx.x; nap++)
    __builtin_amdgcn_s_sleep(100);
  first[blockIdx.x] = 100 + blockIdx.x;
  cooperative_groups::this_grid().sync();
  second[blockIdx.x] = first[(blockIdx.x + 1) % kGroups];
}

int main() {
  unsigned *first = nullptr;
  if (hipHostMalloc(&first, sizeof(unsigned) * 2 * kGroups) != hipSuccess)
    return 2;
  unsigned *second = first + kGroups;
  void *arguments[] = {static_cast<void *>(&first), static_cast<void *>(&second)};
  if (hipLaunchCooperativeKernel(rotate, kGroups, 64, arguments, 0, nullptr) != hipSuccess ||
      hipDeviceSynchronize() != hipSuccess)
    return 3;
  for (unsigned group = 0; group < kGroups; group++)
    if (second[group] != 100 + (group + 1) % kGroups)
      return 1;
}
