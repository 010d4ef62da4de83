// Asks AMD's aqlprofile library for its command streams, and prints them as JSON.
//
//     aqlprofile NAME XCCS ENGINES ARRAYS_PER_ENGINE CUS TIMESTAMP_HZ REQUESTS
//
// The library learns about a GPU from the HSA runtime. This program answers those calls itself, so
// that it can describe any GPU. Each line of the file REQUESTS gets one line of output:
//
//     trace DATA CONTROL COUNT [PARAMETER VALUE]... [DWORD OF THE CONTROL BUFFER AFTER THE STOP]...
//     marker ID ADDRESS SIZE UNLOAD FROM_START
//     counters OUTPUT [BLOCK INSTANCE EVENT ACCUMULATION]...
//
// DATA, CONTROL and OUTPUT are the addresses at which the library gets those buffers.

#include <aqlprofile-sdk/aql_profile_v2.h>
#include <hsa/hsa_ext_amd.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

namespace {

constexpr hsa_agent_t CPU{1};
constexpr hsa_agent_t GPU{2};
constexpr uint64_t KERNARG_POOL = 2;
constexpr uint64_t PAGE = 4096;

struct Gpu {
  const char *name;
  uint32_t xccs, engines, arrays_per_engine, cus;
  uint64_t timestamp_hz;
} gpu;

template <typename T> hsa_status_t answer(void *to, T value) {
  std::memcpy(to, &value, sizeof value);
  return HSA_STATUS_SUCCESS;
}

// The buffers of one request. The library asks for its command buffer last.
struct Buffers {
  // Where the library gets its first allocations, in the order in which it asks.
  std::vector<uint64_t> addresses;
  std::vector<uint64_t> sizes;
  std::vector<std::pair<void *, uint64_t>> mappings;

  explicit Buffers(std::vector<uint64_t> addresses) : addresses(std::move(addresses)) {}
  Buffers(const Buffers &) = delete;
  Buffers &operator=(const Buffers &) = delete;
  ~Buffers() {
    for (auto [start, length] : mappings)
      munmap(start, length);
  }
};

void *pointer(uint64_t address) {
  void *result = nullptr;
  std::memcpy(static_cast<void *>(&result), &address, sizeof result);
  return result;
}

hsa_status_t allocate(void **result, uint64_t size, aqlprofile_buffer_desc_flags_t flags,
                      void *data) {
  auto &buffers = *static_cast<Buffers *>(data);
  size_t index = buffers.sizes.size();
  uint64_t address = index < buffers.addresses.size() ? buffers.addresses[index] : 0;
  buffers.sizes.push_back(size);
  if (!flags.host_access) {
    *result = pointer(address);
    return HSA_STATUS_SUCCESS;
  }
  uint64_t skipped = address % PAGE;
  int placement = address != 0 ? MAP_FIXED_NOREPLACE : 0;
  void *start = mmap(pointer(address - skipped), size + PAGE, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | placement, -1, 0);
  if (start == MAP_FAILED) {
    std::perror("mmap");
    std::exit(1);
  }
  buffers.mappings.emplace_back(start, size + PAGE);
  *result = static_cast<char *>(start) + skipped;
  return HSA_STATUS_SUCCESS;
}

void release(void *, void *) {}

hsa_status_t copy(void *to, const void *from, size_t size, void *data) {
  // The trace's data buffer is the second allocation. It is on the GPU, so it has no bytes here.
  const auto &buffers = *static_cast<Buffers *>(data);
  bool is_trace_data = buffers.addresses.size() == 2 &&
                       reinterpret_cast<uint64_t>(from) - buffers.addresses[1] < buffers.sizes[1];
  if (!is_trace_data)
    std::memcpy(to, from, size);
  return HSA_STATUS_SUCCESS;
}

template <typename T> void print_list(const T *values, size_t count) {
  std::cout << '[';
  for (size_t i = 0; i < count; i++)
    std::cout << (i > 0 ? "," : "") << +values[i];
  std::cout << ']';
}

void print_stream(const char *name, const hsa_ext_amd_aql_pm4_packet_t &packet) {
  const auto *bytes = reinterpret_cast<const uint8_t *>(&packet);
  uint64_t address = 0;
  uint32_t control = 0;
  std::memcpy(&address, bytes + 8, sizeof address);
  std::memcpy(&control, bytes + 16, sizeof control);
  std::cout << '"' << name << R"(":{"address":)" << address << R"(,"packet":)";
  print_list(bytes, sizeof packet);
  std::cout << R"(,"dwords":)";
  print_list(static_cast<const uint32_t *>(pointer(address)), control & 0xfffff);
  std::cout << '}';
}

hsa_status_t print_engine(uint32_t engine, void *bytes, uint64_t size, void *data) {
  uint64_t first_word = 0;
  if (size >= sizeof first_word)
    std::memcpy(&first_word, bytes, sizeof first_word);
  bool &is_first = *static_cast<bool *>(data);
  std::cout << (is_first ? "" : ",") << R"({"se":)" << engine << R"(,"size":)" << size
            << R"(,"first_word":)" << first_word << '}';
  is_first = false;
  return HSA_STATUS_SUCCESS;
}

bool trace(const std::vector<uint64_t> &numbers) {
  Buffers buffers({numbers[1], numbers[0]});
  std::vector<aqlprofile_att_parameter_t> parameters(numbers[2]);
  size_t next = 3;
  for (auto &parameter : parameters) {
    parameter.parameter_name = hsa_ven_amd_aqlprofile_parameter_name_t(numbers[next++]);
    parameter.value = numbers[next++];
  }
  aqlprofile_handle_t handle{};
  aqlprofile_att_control_aql_packets_t packets{};
  aqlprofile_att_profile_t profile{GPU, parameters.data(), uint32_t(parameters.size())};
  if (aqlprofile_att_create_packets(&handle, &packets, profile, allocate, release, copy,
                                    &buffers) != HSA_STATUS_SUCCESS)
    return false;
  std::cout << R"({"streams":{)";
  print_stream("start", packets.start_packet);
  std::cout << ',';
  print_stream("stop", packets.stop_packet);

  auto *control = static_cast<uint32_t *>(pointer(numbers[1]));
  while (next < numbers.size())
    *control++ = numbers[next++];
  bool is_first = true;
  std::cout << R"(},"engines":[)";
  aqlprofile_att_iterate_data(handle, print_engine, &is_first);
  std::cout << "]}";
  aqlprofile_att_delete_packets(handle);
  return true;
}

bool marker(const std::vector<uint64_t> &numbers) {
  Buffers buffers({});
  aqlprofile_att_codeobj_data_t data{numbers[0], numbers[1], numbers[2], GPU, 0, 0};
  data.isUnload = numbers[3];
  data.fromStart = numbers[4];
  aqlprofile_handle_t handle{};
  hsa_ext_amd_aql_pm4_packet_t packet{};
  if (aqlprofile_att_codeobj_marker(&packet, &handle, data, allocate, release, &buffers) !=
      HSA_STATUS_SUCCESS)
    return false;
  std::cout << R"({"streams":{)";
  print_stream("marker", packet);
  std::cout << "}}";
  aqlprofile_att_delete_packets(handle);
  return true;
}

hsa_status_t print_value(aqlprofile_pmc_event_t event, uint64_t, uint64_t value, void *data) {
  bool &is_first = *static_cast<bool *>(data);
  std::cout << (is_first ? "" : ",") << R"({"event":[)" << event.block_name << ','
            << event.block_index << ',' << event.event_id << ',' << event.flags.raw
            << R"(],"offset":)" << value << '}';
  is_first = false;
  return HSA_STATUS_SUCCESS;
}

bool counters(aqlprofile_agent_handle_t agent, const std::vector<uint64_t> &numbers) {
  Buffers buffers({numbers[0]});
  std::vector<aqlprofile_pmc_event_t> events;
  bool has_events = true;
  for (size_t next = 1; next < numbers.size(); next += 4) {
    aqlprofile_pmc_event_t event{};
    event.block_name = hsa_ven_amd_aqlprofile_block_name_t(numbers[next]);
    event.block_index = numbers[next + 1];
    event.event_id = numbers[next + 2];
    event.flags.raw = numbers[next + 3];
    bool is_valid = false;
    aqlprofile_validate_pmc_event(agent, &event, &is_valid);
    has_events = has_events && is_valid;
    events.push_back(event);
  }
  aqlprofile_handle_t handle{};
  aqlprofile_pmc_aql_packets_t packets{};
  aqlprofile_pmc_profile_t profile{agent, events.data(), uint32_t(events.size())};
  if (aqlprofile_pmc_create_packets(&handle, &packets, profile, allocate, release, copy,
                                    &buffers) != HSA_STATUS_SUCCESS)
    return false;
  std::cout << R"({"streams":{)";
  print_stream("start", packets.start_packet);
  std::cout << ',';
  print_stream("read", packets.read_packet);
  std::cout << ',';
  print_stream("stop", packets.stop_packet);

  // Each value is its own offset, so the library's results tell where it read them.
  auto *output = static_cast<uint64_t *>(pointer(numbers[0]));
  for (uint64_t offset = 0; offset < buffers.sizes[0]; offset += 8)
    output[offset / 8] = offset;
  bool is_first = true;
  std::cout << R"(},"has_events":)" << std::boolalpha << has_events << R"(,"values":[)";
  aqlprofile_pmc_iterate_data(handle, print_value, &is_first);
  std::cout << "]}";
  aqlprofile_pmc_delete_packets(handle);
  return true;
}

} // namespace

// These take the place of the runtime's functions, as far as the library calls them.

hsa_status_t hsa_init() { return HSA_STATUS_SUCCESS; }

hsa_status_t hsa_shut_down() { return HSA_STATUS_SUCCESS; }

hsa_status_t hsa_iterate_agents(hsa_status_t (*callback)(hsa_agent_t, void *), void *data) {
  callback(CPU, data);
  callback(GPU, data);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void *value) {
  switch (static_cast<int>(attribute)) {
  case HSA_AGENT_INFO_DEVICE:
    return answer(value, agent.handle == GPU.handle ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU);
  case HSA_AGENT_INFO_NAME:
    std::memcpy(value, gpu.name, std::strlen(gpu.name) + 1);
    return HSA_STATUS_SUCCESS;
  case HSA_AMD_AGENT_INFO_NUM_XCC:
    return answer(value, gpu.xccs);
  case HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES:
    return answer(value, gpu.engines);
  case HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE:
    return answer(value, gpu.arrays_per_engine);
  case HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT:
    return answer(value, gpu.cus);
  case HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY:
    return answer(value, gpu.timestamp_hz);
  default:
    return answer(value, uint32_t{0});
  }
}

hsa_status_t hsa_amd_agent_iterate_memory_pools(
    hsa_agent_t, hsa_status_t (*callback)(hsa_amd_memory_pool_t, void *), void *data) {
  hsa_status_t status = callback({1}, data);
  return status != HSA_STATUS_SUCCESS ? status : callback({KERNARG_POOL}, data);
}

hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t memory_pool,
                                          hsa_amd_memory_pool_info_t attribute, void *value) {
  if (attribute == HSA_AMD_MEMORY_POOL_INFO_SEGMENT)
    return answer(value, HSA_AMD_SEGMENT_GLOBAL);
  uint32_t kernarg = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT;
  return answer(value, memory_pool.handle == KERNARG_POOL ? kernarg : 0);
}

hsa_status_t hsa_system_get_info(hsa_system_info_t, void *value) {
  return answer(value, uint64_t{1000000000});
}

hsa_status_t hsa_system_get_major_extension_table(uint16_t, uint16_t, size_t, void *) {
  return HSA_STATUS_SUCCESS;
}

int main(int argc, char **argv) {
  if (argc != 8)
    return 2;
  auto number = [&](int index) { return uint32_t(std::strtoul(argv[index], nullptr, 10)); };
  gpu = {argv[1], number(2), number(3), number(4), number(5), number(6)};
  aqlprofile_agent_handle_t agent{};
  aqlprofile_agent_info_t info{gpu.name, gpu.xccs, gpu.engines, gpu.cus, gpu.arrays_per_engine};
  if (aqlprofile_register_agent(&agent, &info) != HSA_STATUS_SUCCESS)
    return 1;

  std::ifstream requests(argv[7]);
  for (std::string line; std::getline(requests, line);) {
    std::istringstream words(line);
    std::string kind;
    words >> kind;
    std::vector<uint64_t> numbers;
    for (uint64_t word = 0; words >> word;)
      numbers.push_back(word);
    bool is_accepted = false;
    if (kind == "trace")
      is_accepted = trace(numbers);
    if (kind == "marker")
      is_accepted = marker(numbers);
    if (kind == "counters")
      is_accepted = counters(agent, numbers);
    std::cout << (is_accepted ? "" : "null") << '\n';
  }
}
