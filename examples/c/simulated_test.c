/* The frontend's tests, which need neither a GPU nor ROCm. It prints the transition log of the
 * first, to be compared with transitions.txt. */
#include <string.h>

#include "check.h"
#include "frontend.h"

enum { SEEDS = 6 };

/* Starts the frontend before the runtime, and stops it when the program has finished or failed. */
static struct frontend_report profile(wavetap_sim_options options, uint64_t buffer_size,
                                      wavetap_status program_ends_with) {
  wavetap_context context = 0;
  struct frontend_report report;
  options.size = sizeof options;
  CHECK(wavetap_sim_begin(&options) == WAVETAP_OK);
  CHECK(frontend_begin(buffer_size, &context) == WAVETAP_OK);
  CHECK(wavetap_sim_run_to(WAVETAP_SIM_FINISHED) == program_ends_with);
  CHECK(frontend_end(context, &report) == WAVETAP_OK);
  return report;
}

static void a_start_before_the_runtime_traces_the_kernel(void) {
  const struct frontend_report report = profile((wavetap_sim_options){.seed = 1}, 0, WAVETAP_OK);
  CHECK(report.quality == WAVETAP_COMPLETE && report.waves > 0);
  CHECK(strstr(report.verdict, "matmul: ") == report.verdict);

  wavetap_results results = 0;
  wavetap_summary summary = {.size = sizeof summary};
  CHECK(wavetap_results_collect(0, &results) == WAVETAP_OK);
  CHECK(wavetap_results_summary(results, &summary) == WAVETAP_OK && summary.simulated);
  CHECK(fputs(summary.transition_log, stdout) >= 0);
  CHECK(wavetap_results_free(results) == WAVETAP_OK);
  CHECK(wavetap_sim_end() == WAVETAP_OK);
}

static void expect_failure(struct frontend_report report, const char *words) {
  (void)fprintf(stderr, "expecting \"%s\": %s\n", words, report.verdict);
  CHECK(report.quality != WAVETAP_COMPLETE && strstr(report.verdict, words) != NULL);
  CHECK(wavetap_sim_end() == WAVETAP_OK);
}

static void each_failure_is_explained(void) {
  typedef wavetap_sim_options sim;
  const uint64_t small_buffer = 384 << 10;
  expect_failure(profile((sim){.flags = WAVETAP_SIM_INIT_FAILS}, 0, WAVETAP_OK), "attach");
  expect_failure(profile((sim){.faults = "allocation-over=1000000"}, 0, WAVETAP_OK), "allocate");
  expect_failure(profile((sim){.order = 112}, small_buffer, WAVETAP_OK), "buffer");
  expect_failure(profile((sim){.faults = "stop-hangs"}, 0, WAVETAP_OK), "GPU 0");
  expect_failure(profile((sim){.flags = WAVETAP_SIM_MEMORY_FAULT}, 0, WAVETAP_PROGRAM_FAILED),
                 "fault");
}

static void lost_samples_are_counted(void) {
  const wavetap_sim_options sim = {.size = sizeof sim, .faults = "sample-overflow"};
  const wavetap_options sampling = {
      .size = sizeof sampling, .service = WAVETAP_SERVICE_HOST_TRAP_SAMPLES, .interval = 1};
  wavetap_context context = 0;
  struct frontend_report report;
  CHECK(wavetap_sim_begin(&sim) == WAVETAP_OK);
  CHECK(wavetap_context_create(&sampling, &context) == WAVETAP_OK);
  CHECK(wavetap_context_start(context) == WAVETAP_OK);
  CHECK(wavetap_sim_run_to(WAVETAP_SIM_FINISHED) == WAVETAP_OK);
  CHECK(frontend_end(context, &report) == WAVETAP_OK);
  expect_failure(report, "lost");
}

static void wherever_start_and_stop_fall_the_program_is_unharmed(void) {
  for (uint64_t seed = 0; seed < SEEDS; seed++) {
    const wavetap_sim_options options = {.size = sizeof options, .seed = seed};
    wavetap_context context = 0;
    struct frontend_report report;
    CHECK(wavetap_sim_begin(&options) == WAVETAP_OK);
    CHECK(wavetap_sim_wander() == WAVETAP_OK);
    CHECK(frontend_begin(0, &context) == WAVETAP_OK);
    CHECK(wavetap_sim_wander() == WAVETAP_OK);
    CHECK(frontend_end(context, &report) == WAVETAP_OK && report.quality != WAVETAP_INVALID);
    CHECK(wavetap_sim_run_to(WAVETAP_SIM_EXITED) == WAVETAP_OK);
    CHECK(wavetap_sim_end() == WAVETAP_OK);
  }
}

int main(void) {
  a_start_before_the_runtime_traces_the_kernel();
  each_failure_is_explained();
  lost_samples_are_counted();
  wherever_start_and_stop_fall_the_program_is_unharmed();
  return 0;
}
