// A ROCTx library that says what it is told.
#include <cstdint>
#include <cstdio>

extern "C" int roctxRangePushA(const char *name) {
  printf("pushed %s\n", name);
  return fflush(stdout);
}

extern "C" int roctxRangePop() {
  puts("popped");
  return fflush(stdout);
}

extern "C" int roctxProfilerResume(uint64_t) {
  puts("resumed");
  return fflush(stdout);
}
