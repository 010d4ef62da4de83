// Another tool of the runtime. It intercepts queues. With NEIGHBOUR=shorten, it passes off the
// function table as an older, shorter one; with NEIGHBOUR=extend, as a newer one; with
// NEIGHBOUR=refuse, as one that intercepts no queue; or with NEIGHBOUR=idle, does nothing.
#define AMD_INTERNAL_BUILD
#include "described.h"
#include <hsa_api_trace.h>

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

const AmdExtTable *amd = nullptr;

void watch(const void *packets, uint64_t count, uint64_t, void *,
           hsa_amd_queue_intercept_packet_writer write) {
  for (uint64_t index = 0; index < count; ++index)
    if ((static_cast<const hsa_kernel_dispatch_packet_t *>(packets)[index].header & 0xff) ==
        HSA_PACKET_TYPE_KERNEL_DISPATCH)
      fputs("the neighbour saw a dispatch\n", stderr);
  write(packets, count);
}

hsa_status_t create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                    void (*on_error)(hsa_status_t, hsa_queue_t *, void *), void *data,
                    uint32_t scratch, uint32_t lds, hsa_queue_t **queue) {
  const hsa_status_t status = amd->hsa_amd_queue_intercept_create_fn(agent, size, type, on_error,
                                                                     data, scratch, lds, queue);
  return status == HSA_STATUS_SUCCESS
             ? amd->hsa_amd_queue_intercept_register_fn(*queue, watch, nullptr)
             : status;
}

decltype(hsa_queue_create) *create_plain = nullptr;

struct {
  AmdExtTable known;
  char unused[kCreateDescribedSlot - sizeof(AmdExtTable)];
  CreateDescribed *create_described;
} extended;

// As the runtime's own, it goes on after a failure and makes queues that no hook has seen.
hsa_status_t create_described(hsa_agent_t agent, QueueDescriptor *all, uint32_t count) {
  hsa_status_t first_error = HSA_STATUS_SUCCESS;
  for (QueueDescriptor *one = all; one < all + count; ++one) {
    const hsa_status_t status = create_plain(agent, one->ring_bytes / 64, one->type, one->on_error,
                                             one->data, one->scratch, UINT32_MAX, &one->queue);
    if (first_error == HSA_STATUS_SUCCESS)
      first_error = status;
  }
  return first_error;
}

void extend(HsaApiTable *table) {
  create_plain = table->core_->hsa_queue_create_fn;
  extended = {*amd, {}, create_described};
  extended.known.version.minor_id = sizeof extended;
  table->amd_ext_ = &extended.known;
}

} // namespace

extern "C" hsa_status_t hsa_amd_queue_create(hsa_agent_t agent, QueueDescriptor *all,
                                             uint32_t count) {
  return extended.create_described(agent, all, count);
}

// Has the runtime load a copy that is only preloaded.
extern "C" const uint32_t HSA_AMD_TOOL_PRIORITY = 1;

extern "C" hsa_queue_t *pass_through_queue(hsa_agent_t agent, uint32_t size) {
  hsa_queue_t *queue = nullptr;
  const auto pass = [](const void *packets, uint64_t count, uint64_t, void *,
                       hsa_amd_queue_intercept_packet_writer write) { write(packets, count); };
  amd->hsa_amd_queue_intercept_create_fn(agent, size, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr,
                                         UINT32_MAX, UINT32_MAX, &queue);
  amd->hsa_amd_queue_intercept_register_fn(queue, pass, nullptr);
  return queue;
}

extern "C" bool OnLoad(HsaApiTable *table, uint64_t, uint64_t, const char *const *) {
  amd = table->amd_ext_;
  const char *const mode = getenv("NEIGHBOUR");
  if (mode == nullptr)
    table->core_->hsa_queue_create_fn = create;
  else if (strcmp(mode, "shorten") == 0)
    table->amd_ext_->version.minor_id = offsetof(AmdExtTable, hsa_amd_queue_intercept_create_fn);
  else if (strcmp(mode, "extend") == 0)
    extend(table);
  else if (strcmp(mode, "refuse") == 0)
    table->amd_ext_->hsa_amd_queue_intercept_register_fn =
        [](hsa_queue_t *, hsa_amd_queue_intercept_handler, void *) {
          return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
        };
  return true;
}
