/* wavetap: thread trace for AMD GPUs. Link with -lwavetap.
 *
 * Every function may be called from any thread at any time, also before hsa_init.
 * Results go to the capture that the launcher names, or else WAVETAP_OUTPUT. */
#ifndef WAVETAP_H
#define WAVETAP_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum wavetap_status {
  WAVETAP_OK = 0,
  WAVETAP_INVALID_ARGUMENT = 1,
  WAVETAP_UNKNOWN_CONTEXT = 2,
  /* Another started context uses the same hardware, or too many contexts exist. */
  WAVETAP_BUSY = 3,
  /* The runtime started before the library was loaded, the process is exiting, or it is a child
   * that was forked while the runtime was up. */
  WAVETAP_TOO_LATE = 4,
  WAVETAP_INTERNAL = 5
} wavetap_status;

typedef enum wavetap_scope {
  /* From start to stop, whatever the GPU runs. */
  WAVETAP_SCOPE_DEVICE = 0,
  /* Around single dispatches that are launched between start and stop. */
  WAVETAP_SCOPE_DISPATCH = 1
} wavetap_scope;

/* Set size, and leave the rest zero for the defaults. */
typedef struct wavetap_options {
  uint32_t size; /* sizeof(wavetap_options) */
  uint32_t scope;
  uint64_t gpu_mask;
  const char *kernel; /* a regular expression */
  uint64_t first_dispatch;
  uint64_t last_dispatch;
  uint64_t buffer_size;
  uint64_t se_mask;
  uint32_t simd_mask;
  uint32_t target_cu_plus_one;
} wavetap_options;

typedef uint64_t wavetap_context;

/* Makes a stopped context. With null options, it traces every GPU from start to stop. */
wavetap_status wavetap_context_create(const wavetap_options *options, wavetap_context *context);

/* Before hsa_init, the start is remembered and carried out once queues are interposed. */
wavetap_status wavetap_context_start(wavetap_context context);

/* A device-wide trace is in the capture when this returns. Wait for your kernels first. */
wavetap_status wavetap_context_stop(wavetap_context context);

wavetap_status wavetap_context_destroy(wavetap_context context);

/* Marks a frame boundary. Frame N is what is launched between calls N and N+1, from 0. */
wavetap_status wavetap_frame(void);

/* Why this thread's last call failed. Valid until its next failure. */
const char *wavetap_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
