// Crashes in the way that its argument names.
#include "support.h"

namespace {

__global__ void store(unsigned *pointer) { pointer[THREAD_ID] = 1; }

__global__ void trap() { __builtin_trap(); }

__global__ void illegal() { asm volatile(".long 0xffffffff"); }

} // namespace

int main(int argc, char **argv) {
  const auto is = [&](const char *name) { return argc > 1 && strcmp(argv[1], name) == 0; };
  unsigned *pointer = nullptr;
  if (is("freed")) {
    CHECK(hipMalloc(reinterpret_cast<void **>(&pointer), 64 << 20));
    CHECK(hipFree(pointer));
    pointer += 8 << 20;
  }
  if (is("trap"))
    trap<<<3, 64>>>();
  else if (is("illegal"))
    illegal<<<3, 64>>>();
  else
    store<<<3, 64>>>(pointer);
  CHECK(hipDeviceSynchronize());
}
