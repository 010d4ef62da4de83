// Sorts, scans and reduces with Thrust, and compares the results with the standard library's.
#include "checks.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <vector>

// Enough for several workgroups, so that the scan's workgroups wait for each other.
constexpr size_t kCount = 20000;

std::vector<unsigned> fetch(const thrust::device_vector<unsigned> &on_gpu) {
  std::vector<unsigned> values(on_gpu.size());
  thrust::copy(on_gpu.begin(), on_gpu.end(), values.begin());
  return values;
}

int main() {
  std::vector<unsigned> on_cpu(kCount);
  std::generate(on_cpu.begin(), on_cpu.end(), std::mt19937(1));
  thrust::device_vector<unsigned> on_gpu(on_cpu.begin(), on_cpu.end());

  thrust::sort(on_gpu.begin(), on_gpu.end());
  std::sort(on_cpu.begin(), on_cpu.end());
  REQUIRE(fetch(on_gpu) == on_cpu);

  thrust::inclusive_scan(on_gpu.begin(), on_gpu.end(), on_gpu.begin());
  std::partial_sum(on_cpu.begin(), on_cpu.end(), on_cpu.begin());
  REQUIRE(fetch(on_gpu) == on_cpu);

  REQUIRE(thrust::reduce(on_gpu.begin(), on_gpu.end()) ==
          std::accumulate(on_cpu.begin(), on_cpu.end(), 0U));
}
