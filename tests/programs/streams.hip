// Four threads, each with a stream of its own and a chain of launches that depend on each other.
#include "support.h"

#include <pthread.h>

constexpr unsigned kThreads = 4, kLaunches = 10, kBlocks = 16, kBlock = 128;

BOTH unsigned advanced(unsigned value, unsigned step) { return value * 3 + step; }

__global__ void advance(unsigned *values, unsigned step) {
  values[GLOBAL_ID] = advanced(values[GLOBAL_ID], step);
}

static void *work(void *argument) {
  const unsigned thread = *static_cast<unsigned *>(argument);
  hipStream_t stream = nullptr;
  CHECK(hipStreamCreate(&stream));
  Array<unsigned> values(size_t{kBlocks} * kBlock, [](size_t i) { return i; });
  for (unsigned launch = 0; launch < kLaunches; ++launch)
    advance<<<kBlocks, kBlock, 0, stream>>>(values.device(), thread + launch);
  CHECK(hipStreamSynchronize(stream));
  expect("advance", values, [&](unsigned value) {
    for (unsigned launch = 0; launch < kLaunches; ++launch)
      value = advanced(value, thread + launch);
    return value;
  });
  CHECK(hipStreamDestroy(stream));
  return nullptr;
}

int main() {
  pthread_t threads[kThreads];
  unsigned numbers[kThreads];
  for (unsigned thread = 0; thread < kThreads; ++thread) {
    numbers[thread] = thread;
    if (pthread_create(&threads[thread], nullptr, work, &numbers[thread]) != 0)
      return 2;
  }
  for (pthread_t thread : threads)
    pthread_join(thread, nullptr);
  return verdict("streams");
}
