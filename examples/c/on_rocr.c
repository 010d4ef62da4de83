/* The frontend on the real runtime: it starts before hsa_init, and then sees a matrix multiply.
 *
 *   on_rocr matmul.hsaco        (a code object for gfx942) */
#define _POSIX_C_SOURCE 200809L /* NOLINT: the name is POSIX's */

#include <fcntl.h>
#include <hsa/hsa.h>
#include <inttypes.h>
#include <unistd.h>

#include "check.h"
#include "frontend.h"

#define HSA(call) CHECK((call) == HSA_STATUS_SUCCESS)

enum { ORDER = 96, CELLS = ORDER * ORDER, TILE = 16, QUEUE_SIZE = 64 };

struct arguments {
  const float *a, *b;
  float *c;
  uint32_t order;
};

static hsa_status_t find_gpu(hsa_agent_t agent, void *found) {
  hsa_device_type_t type = HSA_DEVICE_TYPE_CPU;
  HSA(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
  *(hsa_agent_t *)found = agent;
  return type == HSA_DEVICE_TYPE_GPU ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

static hsa_status_t find_shared_memory(hsa_region_t region, void *found) {
  uint32_t flags = 0;
  hsa_region_segment_t segment = HSA_REGION_SEGMENT_PRIVATE;
  HSA(hsa_region_get_info(region, HSA_REGION_INFO_SEGMENT, &segment));
  if (segment == HSA_REGION_SEGMENT_GLOBAL) {
    HSA(hsa_region_get_info(region, HSA_REGION_INFO_GLOBAL_FLAGS, &flags));
  }
  *(hsa_region_t *)found = region;
  return flags & HSA_REGION_GLOBAL_FLAG_KERNARG ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

/* Loads the kernel, and fills in what the packet needs to know of it. */
static void load(const char *path, hsa_agent_t gpu, hsa_kernel_dispatch_packet_t *packet) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
  hsa_executable_symbol_t kernel;
  CHECK(file >= 0);
  HSA(hsa_code_object_reader_create_from_file(file, &reader));
  HSA(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL,
                                &executable));
  HSA(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL));
  HSA(hsa_executable_freeze(executable, NULL));
  HSA(hsa_executable_get_symbol_by_name(executable, "matmul.kd", &gpu, &kernel));
  HSA(hsa_executable_symbol_get_info(kernel, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
                                     &packet->kernel_object));
  HSA(hsa_executable_symbol_get_info(kernel, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE,
                                     &packet->group_segment_size));
  CHECK(close(file) == 0);
}

static void dispatch_and_wait(hsa_agent_t gpu, hsa_kernel_dispatch_packet_t packet) {
  const uint16_t header = HSA_PACKET_TYPE_KERNEL_DISPATCH << HSA_PACKET_HEADER_TYPE |
                          HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                          HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
  hsa_queue_t *queue = NULL;
  HSA(hsa_queue_create(gpu, QUEUE_SIZE, HSA_QUEUE_TYPE_SINGLE, NULL, NULL, 0, 0, &queue));
  HSA(hsa_signal_create(1, 0, NULL, &packet.completion_signal));

  const uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  hsa_kernel_dispatch_packet_t *slot = queue->base_address;
  slot += index % queue->size;
  *slot = packet;
  __atomic_store_n(&slot->header, header, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(queue->doorbell_signal, (hsa_signal_value_t)index);
  while (hsa_signal_wait_scacquire(packet.completion_signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX,
                                   HSA_WAIT_STATE_BLOCKED) != 0) {
  }
  HSA(hsa_signal_destroy(packet.completion_signal));
  HSA(hsa_queue_destroy(queue));
}

/* Squares a matrix of ones. */
static void multiply(const char *code_object) {
  hsa_agent_t gpu;
  hsa_region_t memory;
  struct arguments *arguments = NULL;
  float *cells = NULL;
  CHECK(hsa_iterate_agents(find_gpu, &gpu) == HSA_STATUS_INFO_BREAK);
  CHECK(hsa_agent_iterate_regions(gpu, find_shared_memory, &memory) == HSA_STATUS_INFO_BREAK);
  HSA(hsa_memory_allocate(memory, sizeof *arguments, (void **)&arguments));
  HSA(hsa_memory_allocate(memory, sizeof *cells * 2 * CELLS, (void **)&cells));
  for (int cell = 0; cell < CELLS; cell++) {
    cells[cell] = 1;
  }
  *arguments = (struct arguments){cells, cells, cells + CELLS, ORDER};

  hsa_kernel_dispatch_packet_t packet = {
      .header = HSA_PACKET_TYPE_INVALID,
      .setup = 2 << HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS,
      .workgroup_size_x = TILE,
      .workgroup_size_y = TILE,
      .workgroup_size_z = 1,
      .grid_size_x = ORDER,
      .grid_size_y = ORDER,
      .grid_size_z = 1,
      .kernarg_address = arguments,
  };
  load(code_object, gpu, &packet);
  dispatch_and_wait(gpu, packet);
  for (int cell = 0; cell < CELLS; cell++) {
    CHECK(arguments->c[cell] == (float)ORDER);
  }
}

int main(int argc, char **argv) {
  wavetap_context context = 0;
  struct frontend_report report;
  CHECK(argc == 2);
  CHECK(frontend_begin(0, &context) == WAVETAP_OK);

  HSA(hsa_init());
  multiply(argv[1]);

  CHECK(frontend_end(context, &report) == WAVETAP_OK);
  HSA(hsa_shut_down());
  (void)printf("%" PRIu64 " waves; %s\n", report.waves, report.verdict);
  return report.quality == WAVETAP_COMPLETE ? EXIT_SUCCESS : EXIT_FAILURE;
}
