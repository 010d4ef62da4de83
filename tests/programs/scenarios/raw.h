// The words of a program on the bare HSA runtime: its life cycle, queues and code objects.
#pragma once
#include "described.h"
#include "script.h"

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <atomic>
#include <cstring>
#include <fstream>
#include <iterator>

#define HSA(call) require((call) == HSA_STATUS_SUCCESS, #call)

constexpr uint32_t kSlots = 64;
constexpr uint32_t kBlocks = 8;
constexpr uint16_t kOrdered = 1 << HSA_PACKET_HEADER_BARRIER |
                              HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                              HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;

// Both the kernels' arguments and what they point to.
struct Shared {
  unsigned *count_at;
  unsigned rounds;
  unsigned count[2];
};

inline hsa_agent_t gpu;
inline hsa_executable_t executable;
inline hsa_signal_t gate;
inline uint64_t kernel = 0;
inline Shared *shared = nullptr;
inline std::atomic<unsigned> launched{0};
inline thread_local hsa_queue_t *queue = nullptr;
inline thread_local hsa_signal_t pending;

inline hsa_status_t keep_first_gpu(hsa_agent_t agent, void *) {
  hsa_device_type_t type{};
  HSA(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
  gpu = agent;
  return type == HSA_DEVICE_TYPE_GPU ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

inline hsa_status_t allocate_shared(hsa_region_t region, void *) {
  uint32_t flags = 0;
  HSA(hsa_region_get_info(region, HSA_REGION_INFO_GLOBAL_FLAGS, &flags));
  if ((flags & HSA_REGION_GLOBAL_FLAG_KERNARG) == 0)
    return HSA_STATUS_SUCCESS;
  HSA(hsa_memory_allocate(region, sizeof(Shared), reinterpret_cast<void **>(&shared)));
  *shared = {shared->count, 0, {}};
  launched = 0;
  return HSA_STATUS_INFO_BREAK;
}

// Loads from memory that is wiped at once, as a program that compiles its kernels might.
inline void load(Script &script) {
  std::ifstream file(script.word(), std::ios::binary);
  std::vector<char> elf{std::istreambuf_iterator<char>(file), {}};
  hsa_code_object_reader_t reader;
  HSA(hsa_code_object_reader_create_from_memory(elf.data(), elf.size(), &reader));
  HSA(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr,
                                &executable));
  HSA(hsa_executable_load_agent_code_object(executable, gpu, reader, nullptr, nullptr));
  HSA(hsa_executable_freeze(executable, nullptr));
  HSA(hsa_code_object_reader_destroy(reader));
  explicit_bzero(elf.data(), elf.size());

  hsa_executable_symbol_t symbol;
  HSA(hsa_executable_get_symbol_by_name(executable, (script.word() + ".kd").c_str(), &gpu,
                                        &symbol));
  HSA(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel));
}

// Rings the doorbell once for `packets`, of which every `barrier_every`th is a barrier.
inline void submit(int packets, int barrier_every) {
  hsa_signal_add_screlease(pending, packets);
  const uint64_t first = hsa_queue_add_write_index_relaxed(queue, packets);
  while (first + packets - hsa_queue_load_read_index_scacquire(queue) > queue->size)
    usleep(100);
  for (int number = 0; number < packets; ++number) {
    auto &slot = static_cast<hsa_kernel_dispatch_packet_t *>(
        queue->base_address)[(first + number) % queue->size];
    hsa_kernel_dispatch_packet_t packet = {};
    uint16_t type = HSA_PACKET_TYPE_BARRIER_AND;
    if (barrier_every == 0 || (number + 1) % barrier_every != 0) {
      type = HSA_PACKET_TYPE_KERNEL_DISPATCH;
      packet.setup = 1;
      packet.workgroup_size_x = packet.workgroup_size_y = packet.workgroup_size_z = 1;
      packet.grid_size_x = kBlocks;
      packet.grid_size_y = packet.grid_size_z = 1;
      packet.kernel_object = kernel;
      packet.kernarg_address = shared;
      launched += kBlocks;
    }
    packet.header = HSA_PACKET_TYPE_INVALID;
    packet.completion_signal = pending;
    slot = packet;
    __atomic_store_n(&slot.header, type | kOrdered, __ATOMIC_RELEASE);
  }
  hsa_signal_store_screlease(queue->doorbell_signal, static_cast<int64_t>(first) + packets - 1);
}

// Holds the queue until the script opens the gate.
inline void close_gate() {
  HSA(hsa_signal_create(1, 0, nullptr, &gate));
  const uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  auto &slot = static_cast<hsa_barrier_and_packet_t *>(queue->base_address)[index % queue->size];
  slot = {HSA_PACKET_TYPE_INVALID, 0, 0, {gate}, 0, {}};
  __atomic_store_n(&slot.header, HSA_PACKET_TYPE_BARRIER_AND | kOrdered, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(queue->doorbell_signal, static_cast<int64_t>(index));
}

inline void create_queue(uint32_t slots, hsa_queue_type32_t type) {
  HSA(hsa_queue_create(gpu, slots, type, nullptr, nullptr, UINT32_MAX, UINT32_MAX, &queue));
  HSA(hsa_signal_create(0, 0, nullptr, &pending));
}

inline void wait_for_queue() {
  while (hsa_signal_wait_scacquire(pending, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX,
                                   HSA_WAIT_STATE_BLOCKED) > 0) {
  }
  require(hsa_signal_load_scacquire(pending) == 0, "each packet completing once");
}

// The nanoseconds of the last packet that completed the program's signal.
inline void say_duration() {
  hsa_amd_profiling_dispatch_time_t time = {};
  HSA(hsa_amd_profiling_get_dispatch_time(gpu, pending, &time));
  say(std::to_string(time.end - time.start));
}

// Asks for two queues at once, of which the first is impossible.
inline void create_described_queue(Script &script) {
  const uint32_t cu_mask = script.number();
  QueueDescriptor both[2] = {};
  both[0].version = 1;
  both[1] = {1,          0,       0,       64 * kSlots, 2,
             nullptr,    nullptr, nullptr, &cu_mask,    HSA_QUEUE_TYPE_MULTI,
             UINT32_MAX, 32,      {}};
  const hsa_status_t status = PRELOADED(CreateDescribed, hsa_amd_queue_create)(gpu, both, 2);
  require(status == HSA_STATUS_ERROR_INVALID_ARGUMENT && both[0].queue == nullptr, "refusing one");
  queue = both[1].queue;
  require(queue != nullptr && queue->size == kSlots, "making the other");
  HSA(hsa_signal_create(0, 0, nullptr, &pending));
}

inline Script::Words &raw_words() {
  Script::Words &words = common_words();
  words.merge(Script::Words{
      {"init", [](Script &) { HSA(hsa_init()); }},
      {"shut-down", [](Script &) { HSA(hsa_shut_down()); }},
      {"prepare",
       [](Script &) {
         require(hsa_iterate_agents(keep_first_gpu, nullptr) == HSA_STATUS_INFO_BREAK,
                 "finding a GPU");
         require(hsa_agent_iterate_regions(gpu, allocate_shared, nullptr) == HSA_STATUS_INFO_BREAK,
                 "allocating");
       }},
      {"load", load},
      {"unload", [](Script &) { HSA(hsa_executable_destroy(executable)); }},
      {"queue", [](Script &) { create_queue(kSlots, HSA_QUEUE_TYPE_MULTI); }},
      {"queue-of", [](Script &s) { create_queue(s.number(), HSA_QUEUE_TYPE_MULTI); }},
      {"cooperative-queue", [](Script &) { create_queue(kSlots, HSA_QUEUE_TYPE_COOPERATIVE); }},
      {"close-gate", [](Script &) { close_gate(); }},
      {"open-gate", [](Script &) { hsa_signal_store_screlease(gate, 0); }},
      {"described-queue", create_described_queue},
      {"destroy-queue",
       [](Script &) {
         HSA(hsa_queue_destroy(queue));
         HSA(hsa_signal_destroy(pending));
       }},
      {"launch", [](Script &) { submit(1, 0); }},
      {"batch", [](Script &s) { submit(s.number(), 5); }},
      {"sync", [](Script &) { wait_for_queue(); }},
      {"stamps", [](Script &s) { HSA(hsa_amd_profiling_set_profiler_enabled(queue, s.number())); }},
      {"say-duration", [](Script &) { say_duration(); }},
      {"check",
       [](Script &) {
         require(__atomic_load_n(shared->count, __ATOMIC_ACQUIRE) == launched,
                 "the count of workgroups");
         say("checked");
       }},
  });
  return words;
}
