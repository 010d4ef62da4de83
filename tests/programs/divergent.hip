// Loops and branches that the lanes of a wave take differently.
#include "support.h"

BOTH unsigned collatz_steps(uint64_t value) {
  unsigned steps = 0;
  for (; value != 1; ++steps)
    value = value % 2 == 0 ? value / 2 : 3 * value + 1;
  return steps;
}

// A tiny bytecode machine, with a different program in each lane.
BOTH int interpret(uint64_t program) {
  int value = 1;
  for (; program != 0; program >>= 3) {
    switch (program % 8) {
    case 0:
      continue;
    case 1:
      value += 17;
      break;
    case 2:
      value = value % 1000 * -3;
      break;
    case 3:
      for (int turn = 0; turn < (value & 7); ++turn)
        value ^= turn << 4;
      break;
    case 4:
      if (value % 11 == 0)
        return -value;
      [[fallthrough]];
    case 5:
      value /= 3;
      break;
    default:
      value -= static_cast<int>(program & 0xff);
    }
  }
  return value;
}

__global__ void collatz(unsigned *steps) { steps[GLOBAL_ID] = collatz_steps(GLOBAL_ID + 1); }

__global__ void machine(int *values) { values[GLOBAL_ID] = interpret(scramble(GLOBAL_ID)); }

int main() {
  const unsigned blocks = 16, block = 200;
  Array<unsigned> steps(size_t{blocks} * block);
  collatz<<<blocks, block>>>(steps.device());
  expect("collatz", steps, [](size_t i) { return collatz_steps(i + 1); });

  Array<int> values(steps.size());
  machine<<<blocks, block>>>(values.device());
  expect("machine", values, [](size_t i) { return interpret(scramble(i)); });
  return verdict("divergent");
}
