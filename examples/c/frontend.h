/* A small profiler frontend: it traces a stretch of a program and names its costliest
 * instruction. The same code runs on the real runtime and on a simulated one. */
#ifndef FRONTEND_H
#define FRONTEND_H

#include <wavetap.h>

enum { FRONTEND_TEXT_SIZE = 512 };

struct frontend_report {
  wavetap_quality quality;
  uint64_t waves;
  /* The costliest instruction, or else why the results are not complete. */
  char verdict[FRONTEND_TEXT_SIZE];
};

/* Starts tracing every GPU. The runtime need not exist yet. A size of 0 is the default. */
wavetap_status frontend_begin(uint64_t buffer_size, wavetap_context *context);

/* Stops the trace and decodes it. */
wavetap_status frontend_end(wavetap_context context, struct frontend_report *report);

#endif
