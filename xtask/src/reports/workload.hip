// A program whose size a benchmark chooses: KERNELS kernels of LOOPS loops each.
// Usage: workload ROUNDS PASSES [crash]. Each round launches every kernel once.
#include "support.h"

#ifndef KERNELS
#define KERNELS 1
#define LOOPS 1
#endif

constexpr unsigned BLOCKS = 8, BLOCK = 64, TABLE = 256;

template <class T, T... I> struct Indices {};
template <unsigned N> using UpTo = __make_integer_seq<Indices, unsigned, N>;

__attribute__((always_inline)) BOTH inline unsigned chase(unsigned value, unsigned salt,
                                                          const unsigned *table, unsigned passes) {
#pragma nounroll
  for (unsigned pass = 0; pass < passes; ++pass)
    value = value * 33 + table[(value + salt) % TABLE];
  return value;
}

template <unsigned... Loop>
__attribute__((always_inline)) BOTH inline unsigned
chain(unsigned value, const unsigned *table, unsigned passes, Indices<unsigned, Loop...>) {
  const unsigned steps[] = {(value = chase(value, Loop, table, passes))...};
  return steps[LOOPS - 1];
}

template <unsigned Kernel>
__global__ void stage(unsigned *values, const unsigned *table, unsigned passes) {
  values[GLOBAL_ID] = chain(GLOBAL_ID + Kernel, table, passes, UpTo<LOOPS>{});
}

// Marks the boundaries of a frame.
__global__ void flip() {}

using Stage = void (*)(unsigned *, const unsigned *, unsigned);
template <unsigned... Kernel> const Stage *stages(Indices<unsigned, Kernel...>) {
  static const Stage all[] = {stage<Kernel>...};
  return all;
}

int main(int count, char **words) {
  if (count < 3)
    return 2;
  const auto rounds = static_cast<unsigned>(strtoul(words[1], nullptr, 10));
  const auto passes = static_cast<unsigned>(strtoul(words[2], nullptr, 10));
  const bool crashes = count > 3;
  Array<unsigned> values(size_t{BLOCKS} * BLOCK, zero), table(TABLE, scramble);
  flip<<<1, BLOCK>>>();
  for (unsigned round = 0; round < rounds; ++round) {
    for (unsigned kernel = 0; kernel < KERNELS; ++kernel)
      stages(UpTo<KERNELS>{})[kernel]<<<BLOCKS, BLOCK>>>(values.device(), table.device(), passes);
    // A fault report searches the program's buffers.
    void *buffer = nullptr;
    if (crashes)
      CHECK(hipMalloc(&buffer, 4096));
  }
  flip<<<1, BLOCK>>>();
  if (crashes)
    stage<0><<<BLOCKS, BLOCK>>>(values.device(), nullptr, passes);
  expect("stage", values, [&](size_t i) {
    return chain(static_cast<unsigned>(i) + KERNELS - 1, table.host(), passes, UpTo<LOOPS>{});
  });
  return verdict("workload");
}
