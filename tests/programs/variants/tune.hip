// Launches the kernel `tuned` of each code object: tune (FILE WORKGROUPS WORKGROUP_SIZE
// LDS_BYTES)...
#include "hipmin.h"

#include <cstdlib>

extern "C" {
hipError_t hipModuleLoad(void **module, const char *path);
hipError_t hipModuleGetFunction(void **function, void *module, const char *name);
hipError_t hipModuleLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z,
                                 unsigned lds_bytes, hipStream_t stream, void **arguments,
                                 void **extra);
}

int main(int count, char **words) {
  void *values = nullptr;
  int passes = 20;
  CHECK(hipMalloc(&values, size_t{1} << 20));
  for (int first = 1; first + 3 < count; first += 4) {
    const auto number = [&](int offset) { return std::strtoul(words[first + offset], nullptr, 0); };
    void *module = nullptr;
    void *function = nullptr;
    CHECK(hipModuleLoad(&module, words[first]));
    CHECK(hipModuleGetFunction(&function, module, "tuned"));
    void *arguments[] = {static_cast<void *>(&values), &passes};
    CHECK(hipModuleLaunchKernel(function, number(1), 1, 1, number(2), 1, 1, number(3), nullptr,
                                arguments, nullptr));
    CHECK(hipDeviceSynchronize());
  }
}
