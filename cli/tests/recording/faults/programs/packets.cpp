// Plain HSA: sends a packet that is wrong in the way that the second argument names. The first is
// a code object with the kernel `matmul`. With a third, the queue has an error callback.
#include <hsa/hsa.h>

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

static void check(hsa_status_t status) {
  if (status != HSA_STATUS_SUCCESS && status != HSA_STATUS_INFO_BREAK)
    std::exit(2);
}

static hsa_status_t first_gpu(hsa_agent_t agent, void *found) {
  hsa_device_type_t type;
  check(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
  *static_cast<hsa_agent_t *>(found) = agent;
  return type == HSA_DEVICE_TYPE_GPU ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

static uint64_t load_kernel(hsa_agent_t gpu, const char *path) {
  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
  hsa_executable_symbol_t symbol;
  uint64_t kernel = 0;
  check(hsa_code_object_reader_create_from_file(open(path, O_RDONLY), &reader));
  check(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
                                  nullptr, &executable));
  check(hsa_executable_load_agent_code_object(executable, gpu, reader, nullptr, nullptr));
  check(hsa_executable_freeze(executable, nullptr));
  check(hsa_executable_get_symbol_by_name(executable, "matmul.kd", &gpu, &symbol));
  check(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel));
  return kernel;
}

static void on_error(hsa_status_t status, hsa_queue_t *source, void *queue) {
  std::printf("callback: %#x from %s\n", status,
              source == *static_cast<hsa_queue_t **>(queue) ? "my queue" : "elsewhere");
  std::fflush(stdout);
  _exit(7);
}

int main(int argc, char **argv) {
  const auto is = [&](const char *name) { return std::strcmp(argv[2], name) == 0; };
  hsa_agent_t gpu;
  hsa_queue_t *queue = nullptr;
  check(hsa_init());
  check(hsa_iterate_agents(first_gpu, &gpu));
  check(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, argc > 3 ? on_error : nullptr,
                         static_cast<void *>(&queue), 0, 0, &queue));

  auto *packet = static_cast<hsa_kernel_dispatch_packet_t *>(queue->base_address);
  packet->setup = 2;
  packet->grid_size_x = packet->workgroup_size_x = is("workgroup") ? 128 : 16;
  packet->grid_size_y = packet->workgroup_size_y = 16;
  packet->grid_size_z = packet->workgroup_size_z = 1;
  packet->group_segment_size = is("lds") ? 100000 : 2048;
  packet->kernel_object = load_kernel(gpu, argv[1]);
  hsa_queue_add_write_index_relaxed(queue, 1);
  // Agent dispatches are for CPUs.
  const uint16_t type =
      is("type") ? HSA_PACKET_TYPE_AGENT_DISPATCH : HSA_PACKET_TYPE_KERNEL_DISPATCH;
  __atomic_store_n(&packet->header, type, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(queue->doorbell_signal, 0);
  // With its message switched off, the runtime lets the program go on.
  sleep(std::getenv("HSA_ENABLE_QUEUE_FAULT_MESSAGE") == nullptr ? 100 : 2);
}
