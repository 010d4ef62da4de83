// Many small launches and allocations: the calls that fault reports have to watch.
#include "support.h"

__global__ void increment(unsigned *values) { ++values[GLOBAL_ID]; }

int main() {
  const unsigned rounds = 200, launches = 100, blocks = 16, block = 256;
  for (unsigned round = 0; round < rounds; ++round) {
    Array<unsigned> values(size_t{blocks} * block, zero);
    for (unsigned launch = 0; launch < launches; ++launch)
      increment<<<blocks, block>>>(values.device());
    expect("increment", values, [](size_t) { return launches; });
  }
  return verdict("healthy");
}
