// Times launches on the program's own queue, which wavetap intercepts, beside launches on a queue
// with an interceptor that does nothing. `neighbour.cpp` must be loaded too, to make the second.
#include "raw.h"

#include <algorithm>
#include <chrono>

extern "C" void *__libc_malloc(size_t bytes); // NOLINT(bugprone-reserved-identifier)

namespace {

constexpr int kBatch = 50;
thread_local long allocations = 0;

struct Side {
  hsa_queue_t *queue = nullptr;
  std::vector<double> nanoseconds;
  long allocations = 0;

  // The GPU is idle between batches, so that only the launches are timed.
  void time_batch() {
    ::queue = queue;
    const long before = ::allocations;
    const auto began = std::chrono::steady_clock::now();
    for (int launch = 0; launch < kBatch; ++launch)
      submit(1, 0);
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - began;
    allocations += ::allocations - before;
    nanoseconds.push_back(took.count() / kBatch);
    wait_for_queue();
  }

  double median() {
    std::sort(nanoseconds.begin(), nanoseconds.end());
    return nanoseconds[nanoseconds.size() / 2];
  }
};

void compare(Script &script) {
  const int batches = script.number() / kBatch;
  Side ours{queue, {}};
  Side empty{PRELOADED(hsa_queue_t * (hsa_agent_t, uint32_t), pass_through_queue)(gpu, kSlots), {}};
  long early_kib = 0;
  for (Side *side : {&ours, &empty}) {
    side->time_batch();
    side->allocations = 0;
    side->nanoseconds.resize(batches);
    side->nanoseconds.clear();
  }
  for (int batch = 0; batch < batches; ++batch) {
    (batch % 2 == 0 ? ours : empty).time_batch();
    (batch % 2 == 0 ? empty : ours).time_batch();
    early_kib = batch == batches / 10 ? resident_kib() : early_kib;
  }
  printf("empty interceptor  %.0f ns a dispatch, %ld allocations\n", empty.median(),
         empty.allocations);
  printf("wavetap            %.0f ns a dispatch, %ld allocations\n", ours.median(),
         ours.allocations);
  printf("ratio              %.3f\n", ours.median() / empty.median());
  printf("resident           %ld KiB after a tenth of the dispatches, %ld KiB after all\n",
         early_kib, resident_kib());
}

} // namespace

extern "C" void *malloc(size_t bytes) {
  ++allocations;
  return __libc_malloc(bytes);
}

int main(int count, char **arguments) {
  raw_words()["compare"] = compare;
  Script({arguments + 1, arguments + count}, raw_words()).run();
}
