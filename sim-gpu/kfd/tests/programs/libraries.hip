// Kernels that hipRTC compiles against AMD's device libraries: mathematics, malloc and printf.
#include "support.h"

#include <dlfcn.h>
#include <math.h>

extern "C" {
hipError_t hipModuleLoadData(void **module, const void *image);
hipError_t hipModuleGetFunction(void **function, void *module, const char *name);
hipError_t hipModuleLaunchKernel(void *function, unsigned x, unsigned y, unsigned z, unsigned width,
                                 unsigned height, unsigned depth, unsigned lds, hipStream_t stream,
                                 void **arguments, void **extra);
}

// clang-format off
#define FUNCTIONS(X) \
  X(sin) X(cos) X(tan) X(atan) X(tanh) X(asinh) X(erf) X(erfc) X(exp) X(expm1) X(log) X(log1p) \
  X(cbrt) X(lgamma) X(tgamma) X(j0) X(round)
// clang-format on

// In double and in single precision, in one row of 64 each.
#define CALL(name) "*out = " #name "(x); out[64] = " #name "f(x); out += 128;"
#define ADDRESS(name) ::name,

const char *const kSource = R"(
  extern "C" __global__ void heap(double *out) {
    volatile int *block = static_cast<int *>(malloc(40));
    block[3] = threadIdx.x;
    out[threadIdx.x] = __shfl_xor(block[3], 1);
    free(const_cast<int *>(block));
  }
  extern "C" __global__ void say(double *out) {
    if (threadIdx.x == 33)
      printf("lane %u has %.1f and %s\n", threadIdx.x, out[threadIdx.x], "a string");
  }
  extern "C" __global__ void mathematics(double *out) {
    const double x = (3 + threadIdx.x * 13) / 32.;
    out += threadIdx.x;)" FUNCTIONS(CALL) "}";

template <class... Arguments> void hiprtc(const char *name, Arguments... arguments) {
  static void *const newest = dlopen("libhiprtc.so.7", RTLD_NOW);
  static void *const library = newest != nullptr ? newest : dlopen("libhiprtc.so.6", RTLD_NOW);
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  if (function == nullptr || function(arguments...) != 0) {
    fprintf(stderr, "%s failed\n", name);
    exit(2);
  }
}

// The argument is an option for the compiler.
int main(int, char **arguments) {
  void *program = nullptr, *module = nullptr;
  size_t bytes = 0;
  hiprtc("hiprtcCreateProgram", &program, kSource, "kernels.hip", 0, nullptr, nullptr);
  hiprtc("hiprtcCompileProgram", program, 1, arguments + 1);
  hiprtc("hiprtcGetCodeSize", program, &bytes);
  const Array<char> code(bytes);
  hiprtc("hiprtcGetCode", program, &code[0]);
  CHECK(hipModuleLoadData(&module, code.host()));
  const auto launch = [&](const char *name, const Array<double> &out) {
    void *kernel = nullptr, *pointer = out.device(), *list[] = {static_cast<void *>(&pointer)};
    CHECK(hipModuleGetFunction(&kernel, module, name));
    CHECK(hipModuleLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, nullptr, list, nullptr));
  };

  double (*const functions[])(double) = {FUNCTIONS(ADDRESS)};
  Array<double> results(sizeof functions / sizeof *functions * 128), lanes(64);
  launch("mathematics", results);
  expect("mathematics", results, [&](size_t i) {
    const double wanted = functions[i / 128](static_cast<double>(3 + i % 64 * 13) / 32);
    const double allowed = (i % 128 < 64 ? 4e-15 : 2e-6) * fmax(fabs(wanted), 0.1);
    return fabs(results[i] - wanted) <= allowed ? results[i] : wanted;
  });
  launch("heap", lanes);
  expect("heap", lanes, [](size_t i) { return i ^ 1; });
  launch("say", lanes);
  CHECK(hipDeviceSynchronize());
  return verdict("libraries");
}
