/* Records a matrix multiply twice, prints its loops as JSON, and compares the two recordings.
 * It runs on the simulated GPU. For a real one, launch your kernels in place of the sim calls. */
#include "check.h"

static wavetap_results record(uint32_t matrix_order) {
  const wavetap_sim_options simulation = {.size = sizeof simulation, .order = matrix_order};
  const wavetap_options options = {.size = sizeof options, .scope = WAVETAP_SCOPE_DISPATCH};
  wavetap_context context = 0;
  wavetap_results results = 0;

  CHECK(wavetap_sim_begin(&simulation) == WAVETAP_OK);
  CHECK(wavetap_context_create(&options, &context) == WAVETAP_OK);
  CHECK(wavetap_context_start(context) == WAVETAP_OK);
  CHECK(wavetap_sim_run_to(WAVETAP_SIM_FINISHED) == WAVETAP_OK);
  CHECK(wavetap_context_destroy(context) == WAVETAP_OK);
  CHECK(wavetap_results_collect(0, &results) == WAVETAP_OK);
  CHECK(wavetap_sim_end() == WAVETAP_OK);
  return results;
}

static void print_and_free(char *json) {
  CHECK(fputs(json, stdout) >= 0);
  wavetap_text_free(json);
}

int main(void) {
  const double fail_above_percent = 5;
  const wavetap_results before = record(48);
  const wavetap_results after = record(96);
  char *json = NULL;

  CHECK(wavetap_results_view(before, "loops", &json) == WAVETAP_OK);
  print_and_free(json);
  CHECK(wavetap_results_diff(before, after, fail_above_percent, &json) == WAVETAP_OK);
  print_and_free(json);

  CHECK(wavetap_results_free(before) == WAVETAP_OK);
  CHECK(wavetap_results_free(after) == WAVETAP_OK);
  return 0;
}
