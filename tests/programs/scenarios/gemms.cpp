// Runs small GEMMs of rocBLAS, each of which comes from another of its code objects. The argument
// says how many, up to fifteen. The declarations are here so that this needs no ROCm headers.
#include <cstddef>
#include <cstdint>
#include <string>

extern "C" {
int hipMalloc(void **pointer, size_t bytes);
int hipDeviceSynchronize();
int rocblas_create_handle(void **handle);
int rocblas_gemm_ex(void *handle, int trans_a, int trans_b, int m, int n, int k, const void *alpha,
                    const void *a, int a_type, int lda, const void *b, int b_type, int ldb,
                    const void *beta, const void *c, int c_type, int ldc, void *d, int d_type,
                    int ldd, int compute_type, int algorithm, int32_t solution, uint32_t flags);
}

enum Type : uint8_t { kF16 = 150, kF32 = 151, kF64 = 152, kI8 = 160, kI32 = 162, kBf16 = 168 };
enum Operation : uint8_t { kPlain = 111, kTransposed = 112 };

int main(int, char **arguments) {
  constexpr int kSize = 64;
  const struct {
    Type input, output, sum;
  } types[] = {{kF32, kF32, kF32},
               {kF64, kF64, kF64},
               {kF16, kF16, kF32},
               {kBf16, kBf16, kF32},
               {kI8, kI32, kI32}};
  const Operation operations[][2] = {
      {kPlain, kPlain}, {kPlain, kTransposed}, {kTransposed, kPlain}};

  void *handle = nullptr;
  void *input = nullptr;
  void *output = nullptr;
  int failed =
      rocblas_create_handle(&handle) | hipMalloc(&input, 1 << 20) | hipMalloc(&output, 1 << 20);
  // These bytes are not zero as any of the types, so rocBLAS cannot skip the product.
  const uint64_t alpha = 0x3ff000003f800000;
  const uint64_t beta = 0;
  for (int gemm = 0; gemm < std::stoi(arguments[1]); ++gemm) {
    const auto [in, out, sum] = types[gemm / 3];
    const auto [first, second] = operations[gemm % 3];
    failed |=
        rocblas_gemm_ex(handle, first, second, kSize, kSize, kSize, &alpha, input, in, kSize, input,
                        in, kSize, &beta, output, out, kSize, output, out, kSize, sum, 0, 0, 0);
    failed |= hipDeviceSynchronize();
  }
  return failed;
}
