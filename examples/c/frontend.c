#include "frontend.h"

#include <inttypes.h>
#include <stdio.h>

struct search {
  struct frontend_report *report;
  uint64_t most_cycles;
};

static void count_waves(const wavetap_trace *trace, void *user) {
  struct search *search = user;
  search->report->waves += trace->waves;
}

static void keep_costliest(const wavetap_instruction *instruction, void *user) {
  struct search *search = user;
  const uint64_t cycles = instruction->latency + instruction->idle;
  if (cycles > search->most_cycles) {
    search->most_cycles = cycles;
    (void)snprintf(search->report->verdict, FRONTEND_TEXT_SIZE, "%s: %" PRIu64 " cycles at %s",
                   instruction->kernel, cycles, instruction->text);
  }
}

static wavetap_status describe(wavetap_results results, struct frontend_report *report) {
  wavetap_summary summary = {.size = sizeof summary};
  struct search search = {.report = report};
  wavetap_status status = wavetap_results_summary(results, &summary);
  if (status != WAVETAP_OK) {
    return status;
  }
  *report = (struct frontend_report){.quality = summary.quality};
  status = wavetap_results_traces(results, count_waves, &search);
  if (status != WAVETAP_OK) {
    return status;
  }
  if (summary.quality != WAVETAP_COMPLETE) {
    (void)snprintf(report->verdict, FRONTEND_TEXT_SIZE, "%s; %s", summary.reason, summary.remedy);
    return WAVETAP_OK;
  }
  return wavetap_results_instructions(results, keep_costliest, &search);
}

wavetap_status frontend_begin(uint64_t buffer_size, wavetap_context *context) {
  const wavetap_options options = {.size = sizeof options, .buffer_size = buffer_size};
  const wavetap_status status = wavetap_context_create(&options, context);
  return status == WAVETAP_OK ? wavetap_context_start(*context) : status;
}

wavetap_status frontend_end(wavetap_context context, struct frontend_report *report) {
  wavetap_results results = 0;
  wavetap_status status = wavetap_context_destroy(context);
  if (status == WAVETAP_OK) {
    status = wavetap_results_collect(0, &results);
  }
  if (status == WAVETAP_OK) {
    status = describe(results, report);
    (void)wavetap_results_free(results);
  }
  return status;
}
