// Draws numbers with rocRAND on the GPU, and compares them with those of its generator for the CPU.
#include "checks.h"

#include <cmath>
#include <hip/hip_runtime.h>
#include <rocrand/rocrand.h>
#include <vector>

constexpr size_t kCount = 4096;

template <class T> std::vector<T> fetch(const T *on_gpu) {
  std::vector<T> values(kCount);
  SUCCEEDS(hipMemcpy(values.data(), on_gpu, kCount * sizeof(T), hipMemcpyDeviceToHost));
  return values;
}

int main() {
  rocrand_generator gpu = nullptr;
  rocrand_generator cpu = nullptr;
  SUCCEEDS(rocrand_create_generator(&gpu, ROCRAND_RNG_PSEUDO_PHILOX4_32_10));
  SUCCEEDS(rocrand_create_generator_host_blocking(&cpu, ROCRAND_RNG_PSEUDO_PHILOX4_32_10));

  unsigned *bits = nullptr;
  std::vector<unsigned> expected_bits(kCount);
  SUCCEEDS(hipMalloc(&bits, kCount * sizeof(unsigned)));
  SUCCEEDS(rocrand_generate(gpu, bits, kCount));
  SUCCEEDS(rocrand_generate(cpu, expected_bits.data(), kCount));
  REQUIRE(expected_bits[0] != expected_bits[1]);
  REQUIRE(fetch(bits) == expected_bits);

  // The normal distribution takes a logarithm and a sine, which the GPU only approximates.
  float *normals = nullptr;
  std::vector<float> expected_normals(kCount);
  SUCCEEDS(hipMalloc(&normals, kCount * sizeof(float)));
  SUCCEEDS(rocrand_generate_normal(gpu, normals, kCount, 0, 1));
  SUCCEEDS(rocrand_generate_normal(cpu, expected_normals.data(), kCount, 0, 1));
  const std::vector<float> drawn = fetch(normals);
  for (size_t index = 0; index < kCount; index++)
    REQUIRE(std::abs(drawn[index] - expected_normals[index]) < 1e-4);

  SUCCEEDS(rocrand_destroy_generator(gpu));
  SUCCEEDS(rocrand_destroy_generator(cpu));
}
