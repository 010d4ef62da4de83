// The HIP calls of hipmin.h, forwarded to the test through the socket on standard input.
// hip.rs is the other end.
#include "hipmin.h"

#include <cstdint>
#include <initializer_list>
#include <map>
#include <mutex>
#include <string>
#include <sys/socket.h>

namespace {

enum Request : uint64_t { kAllocate, kWrite, kRead, kLaunch };

struct Configuration {
  dim3 grid, block;
  size_t lds;
  hipStream_t stream;
};

std::mutex one_at_a_time;
thread_local Configuration pushed;

std::map<const void *, std::string> &kernel_names() {
  static std::map<const void *, std::string> names;
  return names;
}

void put(const void *bytes, size_t count) {
  if (send(0, bytes, count, 0) != static_cast<ssize_t>(count))
    _Exit(2);
}

void put(std::initializer_list<uint64_t> words) { put(words.begin(), 8 * words.size()); }

void get(void *bytes, size_t count) {
  if (recv(0, bytes, count, MSG_WAITALL) != static_cast<ssize_t>(count))
    _Exit(2);
}

uint64_t get() {
  uint64_t word = 0;
  get(&word, sizeof word);
  return word;
}

} // namespace

extern "C" {

hipError_t hipMalloc(void **ptr, size_t bytes) {
  const std::lock_guard guard(one_at_a_time);
  put({kAllocate, bytes});
  get(static_cast<void *>(ptr), sizeof *ptr);
  return 0;
}

hipError_t hipMemcpy(void *dst, const void *src, size_t bytes, hipMemcpyKind kind) {
  const std::lock_guard guard(one_at_a_time);
  if (kind == hipMemcpyHostToDevice) {
    put({kWrite, reinterpret_cast<uint64_t>(dst), bytes});
    put(src, bytes);
  } else {
    put({kRead, reinterpret_cast<uint64_t>(src), bytes});
    get(dst, bytes);
  }
  return 0;
}

hipError_t hipLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **args, size_t lds,
                           hipStream_t) {
  const std::lock_guard guard(one_at_a_time);
  const std::string &name = kernel_names().at(kernel);
  put({kLaunch, grid.x, grid.y, grid.z, block.x, block.y, block.z, lds, name.size()});
  put(name.data(), name.size());
  for (uint64_t left = get(); left > 0; --left)
    put(*args++, get());
  return 0;
}

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t lds, hipStream_t stream) {
  pushed = {grid, block, lds, stream};
  return 0;
}

hipError_t __hipPopCallConfiguration(dim3 *grid, dim3 *block, size_t *lds, hipStream_t *stream) {
  *grid = pushed.grid;
  *block = pushed.block;
  *lds = pushed.lds;
  *stream = pushed.stream;
  return 0;
}

void __hipRegisterFunction(void *, const void *kernel, const char *name) {
  kernel_names()[kernel] = name;
}

// Requests are served in order and memory is never reused, so these have nothing to do.
void *__hipRegisterFatBinary(void *binary) { return binary; }
void __hipUnregisterFatBinary(void *) {}
hipError_t hipFree(void *) { return 0; }
hipError_t hipStreamCreate(hipStream_t *) { return 0; }
hipError_t hipStreamSynchronize(hipStream_t) { return 0; }
hipError_t hipStreamDestroy(hipStream_t) { return 0; }
hipError_t hipDeviceSynchronize() { return 0; }
hipError_t hipGetLastError() { return 0; }
const char *hipGetErrorString(hipError_t) { return "no error"; }
}
