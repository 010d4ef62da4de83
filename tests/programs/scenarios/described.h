// What runtimes from 2026 add to make queues from descriptors, and the headers at hand lack.
#pragma once
#include <hsa.h>

#include <cstddef>
#include <cstdint>

struct QueueDescriptor {
  uint16_t version, placement;
  uint8_t engine;
  uint32_t ring_bytes, priority;
  void (*on_error)(hsa_status_t, hsa_queue_t *, void *);
  void *data;
  hsa_queue_t *queue;
  const uint32_t *cu_mask;
  uint32_t type, scratch, cu_mask_bits, reserved[9];
};

using CreateDescribed = hsa_status_t(hsa_agent_t, QueueDescriptor *, uint32_t);
constexpr size_t kCreateDescribedSlot = 704;
