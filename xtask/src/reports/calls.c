/* The twin of api/examples/calls.rs, through the C ABI. */
#include <string.h>
#include <time.h>

#include "../../../examples/c/check.h"

static long long now(void) {
  struct timespec time;
  CHECK(clock_gettime(CLOCK_MONOTONIC, &time) == 0);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

#define TIMED(name, call)                                                                          \
  do {                                                                                             \
    const long long began = now();                                                                 \
    CHECK((call) == WAVETAP_OK);                                                                   \
    CHECK(printf("%s %lld\n", name, now() - began) > 0);                                           \
  } while (0)

static void add_hits(const wavetap_instruction *instruction, void *hits) {
  *(uint64_t *)hits += instruction->hits;
}

/* Gives the number of the last trace. */
static uint64_t walk(wavetap_results results) {
  uint64_t hits = 0;
  wavetap_summary summary = {.size = sizeof summary};
  TIMED("instructions", wavetap_results_instructions(results, add_hits, &hits));
  TIMED("log", wavetap_results_summary(results, &summary));
  CHECK(hits > 0 && summary.quality == WAVETAP_COMPLETE);
  CHECK(wavetap_results_free(results) == WAVETAP_OK);
  return summary.last_trace;
}

static void frames(unsigned long count) {
  const wavetap_sim_options machine = {.size = sizeof machine};
  const wavetap_options options = {.size = sizeof options, .buffer_size = 1 << 20};
  uint64_t last_trace = 0;
  CHECK(wavetap_sim_begin(&machine) == WAVETAP_OK);
  CHECK(wavetap_sim_run_to(WAVETAP_SIM_INITIALISED) == WAVETAP_OK);
  for (unsigned long frame = 0; frame < count; ++frame) {
    wavetap_context context = 0;
    wavetap_results results = 0;
    TIMED("create", wavetap_context_create(&options, &context));
    TIMED("start", wavetap_context_start(context));
    TIMED("frame", wavetap_frame());
    TIMED("kernel", wavetap_sim_run_to(WAVETAP_SIM_FINISHED));
    TIMED("stop", wavetap_context_stop(context));
    TIMED("destroy", wavetap_context_destroy(context));
    TIMED("collect", wavetap_results_collect(last_trace, &results));
    last_trace = walk(results);
    CHECK(wavetap_sim_repeat() == WAVETAP_OK);
  }
  CHECK(wavetap_sim_end() == WAVETAP_OK);
}

int main(int count, char **words) {
  CHECK(count == 3);
  if (strcmp(words[1], "frames") == 0) {
    frames(strtoul(words[2], NULL, 10));
  } else {
    wavetap_results results = 0;
    CHECK(wavetap_results_open(words[2], &results) == WAVETAP_OK);
    walk(results);
  }
  return 0;
}
