// Plain HSA: prints each GPU, passes a barrier through a queue on it, and with FILL_AND_COPY set
// uses its memory. The argument is the number of times to initialise the runtime and shut it down.
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

static void check(hsa_status_t status) {
  if (status == HSA_STATUS_SUCCESS)
    return;
  std::fprintf(stderr, "HSA error %#x\n", status);
  std::exit(2);
}

static unsigned number(hsa_agent_t agent, int attribute) {
  unsigned value = 0;
  check(hsa_agent_get_info(agent, static_cast<hsa_agent_info_t>(attribute), &value));
  return value;
}

static hsa_status_t first_pool(hsa_amd_memory_pool_t pool, void *found) {
  *static_cast<hsa_amd_memory_pool_t *>(found) = pool;
  return HSA_STATUS_INFO_BREAK;
}

static void fill_and_copy(hsa_agent_t agent) {
  constexpr size_t kCount = 5000;
  hsa_amd_memory_pool_t pool;
  hsa_amd_agent_iterate_memory_pools(agent, first_pool, &pool);
  void *device = nullptr;
  check(hsa_amd_memory_pool_allocate(pool, kCount * 4, 0, &device));
  check(hsa_amd_memory_fill(device, 0x04030201, kCount));
  // The runtime has one kernel for aligned copies, and one for the others.
  for (const size_t skipped : {0, 1}) {
    std::vector<uint32_t> host(kCount);
    check(hsa_memory_copy(host.data(), static_cast<char *>(device) + skipped, kCount * 4 - 4));
    const uint32_t expected = skipped == 0 ? 0x04030201 : 0x01040302;
    if (host[0] != expected || host[kCount - 2] != expected || host[kCount - 1] != 0)
      std::exit(1);
  }
  check(hsa_amd_memory_pool_free(device));
}

static hsa_status_t visit(hsa_agent_t agent, void * /*data*/) {
  if (number(agent, HSA_AGENT_INFO_DEVICE) != HSA_DEVICE_TYPE_GPU)
    return HSA_STATUS_SUCCESS;
  hsa_queue_t *queue = nullptr;
  hsa_signal_t done;
  check(hsa_queue_create(agent, 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue));
  check(hsa_signal_create(1, 0, nullptr, &done));

  auto *packet = static_cast<hsa_barrier_and_packet_t *>(queue->base_address);
  std::memset(packet->dep_signal, 0, sizeof packet->dep_signal);
  packet->completion_signal = done;
  hsa_queue_add_write_index_relaxed(queue, 1);
  __atomic_store_n(&packet->header, HSA_PACKET_TYPE_BARRIER_AND, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(queue->doorbell_signal, 0);
  while (hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX,
                                   HSA_WAIT_STATE_BLOCKED) != 0) {
  }
  check(hsa_signal_destroy(done));
  check(hsa_queue_destroy(queue));

  if (std::getenv("FILL_AND_COPY") != nullptr)
    fill_and_copy(agent);

  char name[64];
  check(hsa_agent_get_info(agent, HSA_AGENT_INFO_NAME, name));
  std::printf("%s: %u XCCs, %u engines, %u CUs\n", name, number(agent, HSA_AMD_AGENT_INFO_NUM_XCC),
              number(agent, HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES),
              number(agent, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT));
  return HSA_STATUS_SUCCESS;
}

int main(int argc, char **argv) {
  for (long round = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1; round > 0; --round) {
    check(hsa_init());
    check(hsa_iterate_agents(visit, nullptr));
    check(hsa_shut_down());
  }
}
