/* Each way to misuse the C ABI, and the uses that the example does not show.
 *
 *   misuse ATT_FOLDER */
#define _POSIX_C_SOURCE 200809L /* NOLINT: the name is POSIX's */

#include <pthread.h>
#include <stddef.h>
#include <string.h>

#include "check.h"

#define OK(call) CHECK((call) == WAVETAP_OK)
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(wavetap_last_error(), words))

enum { THREADS = 4, ROUNDS = 50 };

static void count(const wavetap_trace *trace, void *user) {
  CHECK(trace->size == sizeof *trace && strcmp(trace->kernel, "matmul") == 0);
  ++*(int *)user;
}

static void call_again(const wavetap_trace *trace, void *user) {
  (void)trace;
  FAILS(wavetap_results_free(*(wavetap_results *)user), WAVETAP_IN_CALLBACK, "callback");
  FAILS(wavetap_frame(), WAVETAP_IN_CALLBACK, "callback");
  FAILS(wavetap_sim_end(), WAVETAP_IN_CALLBACK, "callback");
}

static void add_hits(const wavetap_instruction *instruction, void *user) {
  CHECK(instruction->text[0] != '\0');
  *(uint64_t *)user += instruction->hits;
}

static void bad_arguments(void) {
  wavetap_context context = 0;
  wavetap_results results = 0;
  wavetap_options options = {0};
  FAILS(wavetap_context_create(&options, &context), WAVETAP_INVALID_ARGUMENT, "size");
  FAILS(wavetap_context_create(NULL, NULL), WAVETAP_INVALID_ARGUMENT, "null");
  options = (wavetap_options){.size = sizeof options, .scope = WAVETAP_SCOPE_DISPATCH};
  options.kernel = "(";
  FAILS(wavetap_context_create(&options, &context), WAVETAP_INVALID_ARGUMENT, "regular");
  FAILS(wavetap_results_open("nowhere", &results), WAVETAP_FILE_ERROR, "nowhere");
  FAILS(wavetap_results_open(NULL, &results), WAVETAP_INVALID_ARGUMENT, "null");
  FAILS(wavetap_sim_run_to(99), WAVETAP_INVALID_ARGUMENT, "stage");
  FAILS(wavetap_sim_begin(NULL), WAVETAP_BUSY, "wavetap_sim_end");
}

static void structs_of_other_releases(void) {
  struct {
    wavetap_options known;
    uint64_t newer;
  } later = {.known.size = sizeof later};
  const wavetap_options earlier = {.size = offsetof(wavetap_options, kernel), .kernel = "("};
  wavetap_context context = 0;
  OK(wavetap_context_create(&earlier, &context));
  OK(wavetap_context_destroy(context));
  OK(wavetap_context_create(&later.known, &context));
  OK(wavetap_context_destroy(context));
  later.newer = 1;
  FAILS(wavetap_context_create(&later.known, &context), WAVETAP_INVALID_ARGUMENT, "lacks");

  wavetap_results results = 0;
  wavetap_summary summary = {.size = offsetof(wavetap_summary, reason), .last_trace = 77};
  OK(wavetap_results_collect(0, &results));
  OK(wavetap_results_summary(results, &summary));
  CHECK(summary.quality == WAVETAP_EMPTY && summary.last_trace == 77);
  OK(wavetap_results_free(results));
}

static wavetap_context frames_arrive_one_by_one(void) {
  const wavetap_options options = {
      .size = sizeof options, .scope = WAVETAP_SCOPE_FRAME, .last_frame = 1};
  wavetap_summary summary = {.size = sizeof summary};
  wavetap_context context = 0;
  wavetap_context_stage stage = WAVETAP_CONTEXT_ACTIVE;
  wavetap_results results = 0;
  OK(wavetap_context_create(&options, &context));
  OK(wavetap_context_start(context));
  OK(wavetap_context_get_stage(context, &stage));
  CHECK(stage == WAVETAP_CONTEXT_PENDING);
  OK(wavetap_sim_run_to(WAVETAP_SIM_INITIALISED));
  OK(wavetap_context_get_stage(context, &stage));
  CHECK(stage == WAVETAP_CONTEXT_ACTIVE);

  OK(wavetap_frame());
  for (int frame = 0; frame < 2; frame++) {
    OK(wavetap_sim_run_to(WAVETAP_SIM_FINISHED));
    OK(wavetap_sim_repeat());
    FAILS(wavetap_wait(1), WAVETAP_BUSY, "not finished");
    OK(wavetap_frame());
    OK(wavetap_wait(1000));
  }
  OK(wavetap_sim_run_to(WAVETAP_SIM_SHUT_DOWN));
  for (int last_trace = 2; last_trace >= 0; last_trace--) {
    int traces = 0;
    OK(wavetap_results_collect(last_trace, &results));
    OK(wavetap_results_summary(results, &summary));
    OK(wavetap_results_traces(results, count, &traces));
    CHECK(traces == 2 - last_trace && summary.last_trace == 2);
  }
  OK(wavetap_results_traces(results, call_again, &results));
  FAILS(wavetap_results_traces(results, NULL, NULL), WAVETAP_INVALID_ARGUMENT, "callback");
  OK(wavetap_results_save(results, "saved.wavetap"));
  FAILS(wavetap_results_save(results, "saved.wavetap"), WAVETAP_FILE_ERROR, "exists");
  FAILS(wavetap_context_start(results), WAVETAP_UNKNOWN_CONTEXT, "context");
  OK(wavetap_results_free(results));
  FAILS(wavetap_results_free(results), WAVETAP_UNKNOWN_RESULTS, "results");
  return context;
}

static void *churn(void *unused) {
  for (int round = 0; round < ROUNDS; round++) {
    wavetap_context context = 0;
    wavetap_results results = 0;
    OK(wavetap_context_create(NULL, &context));
    const wavetap_status started = wavetap_context_start(context);
    CHECK(started == WAVETAP_OK || started == WAVETAP_BUSY);
    OK(wavetap_results_collect(UINT64_MAX, &results));
    OK(wavetap_results_free(results));
    OK(wavetap_context_destroy(context));
    FAILS(wavetap_context_stop(context), WAVETAP_UNKNOWN_CONTEXT, "context");
  }
  return unused;
}

static void threads_call_at_once(void) {
  pthread_t threads[THREADS];
  for (int thread = 0; thread < THREADS; thread++) {
    CHECK(pthread_create(&threads[thread], NULL, churn, NULL) == 0);
  }
  for (int thread = 0; thread < THREADS; thread++) {
    CHECK(pthread_join(threads[thread], NULL) == 0);
  }
}

static void add_samples(const wavetap_instruction *instruction, void *user) {
  *(uint64_t *)user += instruction->samples;
}

static void keep_waves(const wavetap_counter *counter, void *user) {
  CHECK(strcmp(counter->name, "SQ_WAVES") == 0);
  *(double *)user += counter->value;
}

static wavetap_results record(wavetap_options options) {
  wavetap_context context = 0;
  wavetap_results results = 0;
  options.size = sizeof options;
  OK(wavetap_sim_begin(NULL));
  OK(wavetap_context_create(&options, &context));
  OK(wavetap_context_start(context));
  OK(wavetap_sim_run_to(WAVETAP_SIM_EXITED));
  OK(wavetap_results_collect(0, &results));
  OK(wavetap_sim_end());
  return results;
}

static void samples_and_counters_arrive(void) {
  const double waves_of_a_48_by_48_grid = 36;
  wavetap_summary summary = {.size = sizeof summary};
  uint64_t samples = 0;
  double waves = 0;
  wavetap_results results =
      record((wavetap_options){.service = WAVETAP_SERVICE_STOCHASTIC_SAMPLES, .interval = 256});
  OK(wavetap_results_summary(results, &summary));
  OK(wavetap_results_samples(results, add_samples, &samples));
  CHECK(samples > 0 && samples == summary.valid_samples);
  OK(wavetap_results_free(results));

  results = record((wavetap_options){.scope = WAVETAP_SCOPE_DISPATCH,
                                     .service = WAVETAP_SERVICE_COUNTERS,
                                     .counters = "SQ_WAVES"});
  OK(wavetap_results_counters(results, keep_waves, &waves));
  CHECK(waves == waves_of_a_48_by_48_grid);
  OK(wavetap_results_free(results));
}

static void another_tools_capture_opens(const char *folder, uint64_t expected_hits) {
  wavetap_results results = 0;
  uint64_t hits = 0;
  OK(wavetap_results_open(folder, &results));
  OK(wavetap_results_instructions(results, add_hits, &hits));
  CHECK(hits == expected_hits);
  OK(wavetap_results_free(results));
}

int main(int argc, char **argv) {
  const wavetap_sim_options misspelt = {.size = sizeof misspelt, .faults = "stop-hang"};
  CHECK(argc == 3);
  FAILS(wavetap_sim_wander(), WAVETAP_INVALID_ARGUMENT, "wavetap_sim_begin");
  FAILS(wavetap_sim_begin(&misspelt), WAVETAP_INVALID_ARGUMENT, "stop-hangs");

  OK(wavetap_sim_begin(NULL));
  bad_arguments();
  structs_of_other_releases();
  const wavetap_context of_an_ended_simulation = frames_arrive_one_by_one();
  OK(wavetap_sim_end());

  OK(wavetap_sim_begin(NULL));
  FAILS(wavetap_context_start(of_an_ended_simulation), WAVETAP_UNKNOWN_CONTEXT, "context");
  threads_call_at_once();
  OK(wavetap_sim_end());
  another_tools_capture_opens(argv[1], strtoull(argv[2], NULL, 10));
  samples_and_counters_arrive();
  return 0;
}
