// A second code object, to be loaded where the first was.
#include "../hipmin.h"

extern "C" __global__ void other(unsigned *count, unsigned) {
  if (THREAD_ID == 0)
    __atomic_fetch_add(count, 1, __ATOMIC_SEQ_CST);
}
