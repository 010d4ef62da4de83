/* Ranges and triggers, and the misuse of views. */
#include <string.h>

#include "check.h"

static void launch(void) {
  CHECK(wavetap_sim_run_to(WAVETAP_SIM_FINISHED) == WAVETAP_OK);
  CHECK(wavetap_sim_repeat() == WAVETAP_OK);
}

static void begin(wavetap_options options) {
  wavetap_context context = 0;
  options.size = sizeof options;
  options.scope = WAVETAP_SCOPE_DISPATCH;
  CHECK(wavetap_sim_begin(NULL) == WAVETAP_OK);
  CHECK(wavetap_context_create(&options, &context) == WAVETAP_OK);
  CHECK(wavetap_context_start(context) == WAVETAP_OK);
}

static void note_dispatch(const wavetap_trace *trace, void *user) {
  *(uint64_t *)user |= UINT64_C(1) << trace->dispatch;
}

/* Ends the simulation, and gives a bit for each dispatch that was traced. */
static uint64_t end(void) {
  wavetap_results results = 0;
  uint64_t dispatches = 0;
  CHECK(wavetap_results_collect(0, &results) == WAVETAP_OK);
  CHECK(wavetap_results_traces(results, note_dispatch, &dispatches) == WAVETAP_OK);
  CHECK(wavetap_results_free(results) == WAVETAP_OK && wavetap_sim_end() == WAVETAP_OK);
  return dispatches;
}

static void only_dispatches_inside_the_range_are_traced(void) {
  begin((wavetap_options){.range = "step", .first_dispatch = 1, .last_dispatch = 9});
  launch();
  CHECK(wavetap_range_begin("step") == WAVETAP_OK);
  launch();
  CHECK(wavetap_range_end("step") == WAVETAP_OK);
  launch();
  CHECK(end() == 1U << 2);
}

static void each_trigger_takes_the_next_dispatch(void) {
  begin((wavetap_options){.waits_for_trigger = 1});
  for (int round = 0; round < 2; round++) {
    launch();
    CHECK(wavetap_trigger() == WAVETAP_OK);
    launch();
  }
  CHECK(end() == (1U << 2 | 1U << 4));
}

static void the_kernels_view_counts_timed_dispatches(void) {
  wavetap_results results = 0;
  char *json = NULL;
  begin((wavetap_options){.service = WAVETAP_SERVICE_TIMES});
  launch();
  launch();
  CHECK(wavetap_wait(1000) == WAVETAP_OK && wavetap_results_collect(0, &results) == WAVETAP_OK);
  CHECK(wavetap_results_view(results, "kernels", &json) == WAVETAP_OK);
  CHECK(strstr(json, "\"dispatches\": 2,") != NULL);
  wavetap_text_free(json);
  CHECK(wavetap_results_free(results) == WAVETAP_OK && end() == 0);
}

static void misuse_is_refused(void) {
  const wavetap_options whole_device = {.size = sizeof whole_device, .waits_for_trigger = 1};
  wavetap_context context = 0;
  wavetap_results results = 0;
  char *json = NULL;
  CHECK(wavetap_sim_begin(NULL) == WAVETAP_OK);
  CHECK(wavetap_context_create(&whole_device, &context) == WAVETAP_INVALID_ARGUMENT);
  CHECK(wavetap_range_begin(NULL) == WAVETAP_INVALID_ARGUMENT);
  CHECK(wavetap_results_collect(0, &results) == WAVETAP_OK);
  CHECK(wavetap_results_view(results, "loop", &json) == WAVETAP_INVALID_ARGUMENT);
  CHECK(strstr(wavetap_last_error(), "loops") != NULL);
  CHECK(wavetap_results_view(results, "loops", NULL) == WAVETAP_INVALID_ARGUMENT);
  CHECK(wavetap_results_diff(results, results + 1, -1, &json) == WAVETAP_UNKNOWN_RESULTS);
  CHECK(json == NULL);
  wavetap_text_free(json);
  CHECK(wavetap_results_free(results) == WAVETAP_OK && wavetap_sim_end() == WAVETAP_OK);
}

int main(void) {
  only_dispatches_inside_the_range_are_traced();
  each_trigger_takes_the_next_dispatch();
  the_kernels_view_counts_timed_dispatches();
  misuse_is_refused();
  return 0;
}
