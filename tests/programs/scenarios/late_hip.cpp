// Loads HIP with dlopen, as Python does, and fills a buffer.
#include "script.h"

int main() {
  void *hip = dlopen("libamdhip64.so", RTLD_NOW);
  require(hip != nullptr, "dlopen");
  void *buffer = nullptr;
  constexpr size_t kBytes = size_t{1} << 20;
  require(FROM_LIBRARY(hip, int(void **, size_t), hipMalloc)(&buffer, kBytes) == 0, "hipMalloc");
  require(FROM_LIBRARY(hip, int(void *, int, size_t), hipMemset)(buffer, 1, kBytes) == 0, "fill");
  require(FROM_LIBRARY(hip, int(), hipDeviceSynchronize)() == 0, "waiting");
}
