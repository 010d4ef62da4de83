// A tool that uses the driver's profiling and debugging services, through the real runtime.
//
// At a memory fault it prints the control stack that each way of asking gives. With PROBE_SAMPLES
// set it samples the first GPU from the first queue's creation on, and prints totals at exit.
// The value `late` has it take no samples until then.
#define AMD_INTERNAL_BUILD
#include <hsa_api_trace.h>

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace {

PcSamplingExtTable sampling;
decltype(hsa_queue_create) *create_queue;
hsa_ven_amd_pcs_t sampler;
std::atomic<size_t> delivered, lost;
std::atomic<bool> is_reading;

void check(bool passed, const char *what) {
  if (passed)
    return;
  std::fprintf(stderr, "probe: %s failed\n", what);
  std::_Exit(2);
}

// From Linux's kfd_ioctl.h.
struct DebugTrap {
  uint32_t pid, op;
  uint64_t exceptions;
  void *array;
  uint32_t count, size;
};
struct QueueEntry {
  uint64_t exceptions, ring, write_pointer, read_pointer;
  uint32_t *save_area;
  uint32_t queue_id, gpu_id, ring_bytes, kind, save_area_bytes, reserved;
};
struct WaveState {
  void *save_area;
  uint32_t stack_bytes, wave_bytes, queue_id, pad;
};

unsigned waves_in(const uint32_t *area) {
  unsigned waves = 0;
  for (uint32_t at = 2; at < area[1] / 4; ++at)
    waves += area[area[0] / 4 + at] >> 30 == 0;
  return waves;
}

hsa_status_t on_fault(const hsa_amd_event_t *event, void * /*data*/) {
  // ROCr 7 also announces its shutdown here.
  if (event->event_type != HSA_AMD_GPU_MEMORY_FAULT_EVENT)
    return HSA_STATUS_ERROR;
  const int driver = open("/dev/kfd", O_RDWR);
  const auto debug = [&](uint32_t op, void *array, uint32_t count, uint32_t size,
                         uint64_t exceptions = 0) {
    DebugTrap request{static_cast<uint32_t>(getpid()), op, exceptions, array, count, size};
    check(ioctl(driver, _IOWR('K', 0x26, DebugTrap), &request) >= 0, "DBG_TRAP");
    return request.count;
  };
  QueueEntry queues[32];
  debug(0, nullptr, 0, driver);
  debug(13, queues, 32, sizeof *queues);
  debug(6, &queues[0].queue_id, 1, 0);
  check(queues[0].queue_id >> 31 == 1, "a new queue is not suspended");
  const uint64_t queue_new = 1 << 30;
  for (uint32_t left = debug(13, queues, 32, sizeof *queues, queue_new); left-- > 0;) {
    QueueEntry &queue = queues[left];
    if (queue.kind != 2)
      continue;
    const unsigned before = waves_in(queue.save_area);
    WaveState state{queue.save_area, 0, 0, queue.queue_id, 0};
    check(ioctl(driver, _IOWR('K', 0x1b, WaveState), &state) == 0, "GET_QUEUE_WAVE_STATE");
    const unsigned asked = waves_in(queue.save_area);
    queue.save_area[1] = 0;
    debug(6, &queue.queue_id, 1, 0);
    if (asked > 0)
      std::printf("waves: %u, %u, %u\n", before, asked, waves_in(queue.save_area));
  }
  std::fflush(stdout);
  return HSA_STATUS_ERROR;
}

void on_samples(void * /*data*/, size_t bytes, size_t lost_now,
                hsa_ven_amd_pcs_data_copy_callback_t copy, void *cookie) {
  while (!is_reading)
    usleep(1000);
  std::vector<perf_sample_hosttrap_v1_t> samples(bytes / sizeof(perf_sample_hosttrap_v1_t));
  copy(cookie, bytes, samples.data());
  for (const auto &sample : samples)
    delivered += sample.pc != 0;
  lost += lost_now;
}

void finish_sampling() {
  is_reading = true;
  check(sampling.hsa_ven_amd_pcs_stop_fn(sampler) == 0, "stop");
  check(sampling.hsa_ven_amd_pcs_flush_fn(sampler) == 0, "flush");
  check(sampling.hsa_ven_amd_pcs_destroy_fn(sampler) == 0, "destroy");
  std::printf("samples: %zu %zu\n", delivered.load(), lost.load());
}

hsa_status_t create_sampler(hsa_agent_t agent, void * /*data*/) {
  const hsa_status_t status = sampling.hsa_ven_amd_pcs_create_fn(
      agent, HSA_VEN_AMD_PCS_METHOD_HOSTTRAP_V1, HSA_VEN_AMD_PCS_INTERVAL_UNITS_MICRO_SECONDS, 1,
      1000, 16 << 10, on_samples, nullptr, &sampler);
  return status == HSA_STATUS_SUCCESS ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

template <class... Arguments> hsa_status_t start_then_create_queue(Arguments... arguments) {
  static const bool started =
      sampling.hsa_ven_amd_pcs_start_fn(sampler) == 0 && std::atexit(finish_sampling) == 0;
  check(started, "start");
  return create_queue(arguments...);
}

} // namespace

extern "C" bool OnLoad(HsaApiTable *table, uint64_t, uint64_t, const char *const *) {
  check(hsa_amd_register_system_event_handler(on_fault, nullptr) == 0, "the fault handler");
  if (const char *mode = std::getenv("PROBE_SAMPLES")) {
    is_reading = std::strcmp(mode, "late") != 0;
    sampling = *table->pc_sampling_ext_;
    check(hsa_iterate_agents(create_sampler, nullptr) == HSA_STATUS_INFO_BREAK, "create");
    create_queue = table->core_->hsa_queue_create_fn;
    table->core_->hsa_queue_create_fn = start_then_create_queue;
  }
  return true;
}
