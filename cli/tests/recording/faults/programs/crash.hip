// Crashes in the way that its argument names. The tests find each faulting line by its label.
#include "support.h"

#include <sys/mman.h>
#include <unistd.h>

struct hipMemLocation {
  int type, id;
};
struct hipMemAllocationProp {
  int type, handle_type;
  hipMemLocation location;
  uint64_t unused[2];
};
struct hipMemAccessDesc {
  hipMemLocation location;
  int flags;
};

extern "C" {
hipError_t hipDeviceSetLimit(int limit, size_t value);
hipError_t hipHostMalloc(void **pointer, size_t bytes, unsigned flags);
hipError_t hipHostRegister(void *host, size_t bytes, unsigned flags);
hipError_t hipHostGetDevicePointer(void **device, void *host, unsigned flags);
hipError_t hipMemCreate(void **handle, size_t bytes, const hipMemAllocationProp *, uint64_t flags);
hipError_t hipMemAddressReserve(void **place, size_t bytes, size_t align, void *at, uint64_t flags);
hipError_t hipMemMap(void *place, size_t bytes, size_t offset, void *handle, uint64_t flags);
hipError_t hipMemSetAccess(void *place, size_t bytes, const hipMemAccessDesc *, size_t count);
hipError_t hipMemUnmap(void *place, size_t bytes);
}

constexpr unsigned kWords = 1 << 18;

__global__ void warm_up(unsigned *values) { values[GLOBAL_ID] = 1; }

__global__ void fill(unsigned *values, long first) {
  values[first + GLOBAL_ID] = 7; // at: fill
}

__global__ void gather(const unsigned *good, const unsigned *bad, unsigned *out) {
  const unsigned first = good[THREAD_ID];
  const unsigned second = bad[THREAD_ID]; // at: gather
  out[THREAD_ID] = first + second;
}

__device__ __attribute__((noinline)) void bump(unsigned *counter) {
  __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED); // at: bump
}

__global__ void call(unsigned *counter) {
  bump(counter); // at: call
}

__global__ void insist(unsigned limit) {
  if (BLOCK_ID == limit)
    __builtin_trap(); // at: insist
}

// As HIP's `assert` does, it traps in a function that has made calls of its own.
__device__ __attribute__((noinline)) void fail(unsigned *counter) {
  bump(counter);
  __builtin_trap(); // at: fail
}

__global__ void verify(unsigned *counter) {
  if (counter[1] == 99)
    fail(counter + 2); // at: sound
  if (counter[THREAD_ID] == 1)
    fail(counter); // at: verify
}

__device__ __attribute__((noinline)) unsigned descend(unsigned depth, unsigned index) {
  volatile unsigned local[64];
  local[index] = depth;
  return depth == 0 ? 0 : descend(depth - 1, index) + local[index];
}

__global__ void recurse(unsigned *values, unsigned depth, long out) {
  values[out] = descend(depth, values[0] % 64);
}

__global__ void garbage() {
  asm volatile(".long 0xffffffff"); // at: garbage
}

__global__ void leap(void (*function)()) {
  function(); // at: leap
}

// The second wave of the third workgroup faults, while all the others wait for nothing.
__global__ void plant(unsigned *nowhere, const volatile unsigned *never) {
  __shared__ volatile unsigned shared[128];
  shared[THREAD_ID] = 0xabc00000 + BLOCK_ID * 0x1000 + THREAD_ID;
  SYNC_THREADS();
  if (BLOCK_ID == 2 && THREAD_ID >= 64 && THREAD_ID < 96)
    asm volatile("v_mul_u32_u24 v20, %1, %1\n v_accvgpr_write_b32 a3, 42\n"
                 "s_mov_b32 s40, 0x5eed1234\n global_store_dword %0, v20, off"
                 :
                 : "v"(nowhere), "v"(THREAD_ID)
                 : "v20", "a3", "s40");
  while (*never == 0)
    __builtin_amdgcn_s_sleep(100);
}

__global__ void spin(const volatile unsigned *never, unsigned *started) {
  *started = 1;
  while (*never == 0)
    __builtin_amdgcn_s_sleep(100);
}

static unsigned *allocate(size_t words) {
  unsigned *values = nullptr;
  CHECK(hipMalloc(reinterpret_cast<void **>(&values), 4 * words));
  return values;
}

// Host memory that every GPU can reach.
static unsigned *shared_zeros() {
  void *zeros = nullptr;
  CHECK(hipHostMalloc(&zeros, 4096, 1));
  return static_cast<unsigned *>(memset(zeros, 0, 4096));
}

// Host pages keep their protection on the GPU, whether it is set before they are registered or
// after.
static unsigned *read_only(bool at_first) {
  constexpr size_t page = 4096;
  const int protection = at_first ? PROT_READ : PROT_READ | PROT_WRITE;
  void *host = mmap(nullptr, 2 * page, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *device;
  CHECK(hipHostRegister(host, 2 * page, 0));
  CHECK(hipHostGetDevicePointer(&device, host, 0));
  CHECK(mprotect(static_cast<char *>(host) + page, page, PROT_READ));
  return static_cast<unsigned *>(device);
}

// Maps memory at reserved addresses, as growing pools do, uses it, and takes it away again.
static unsigned *unmapped() {
  constexpr size_t bytes = 2 << 20;
  const hipMemAllocationProp pinned_on_first_gpu{1, 0, {1, 0}, {}};
  const hipMemAccessDesc read_and_write{{1, 0}, 3};
  void *handle, *place;
  CHECK(hipMemCreate(&handle, bytes, &pinned_on_first_gpu, 0));
  CHECK(hipMemAddressReserve(&place, bytes, 0, nullptr, 0));
  CHECK(hipMemMap(place, bytes, 0, handle, 0));
  CHECK(hipMemSetAccess(place, bytes, &read_and_write, 1));
  warm_up<<<1, 64>>>(static_cast<unsigned *>(place));
  CHECK(hipDeviceSynchronize());
  CHECK(hipMemUnmap(place, bytes));
  return static_cast<unsigned *>(place);
}

static void await(const unsigned *started) {
  CHECK(hipGetLastError());
  while (__atomic_load_n(started, __ATOMIC_RELAXED) == 0)
    usleep(1000);
}

// Keeps two streams of every GPU busy for ever, and gives each GPU a third.
static void occupy(int gpus, hipStream_t *idle) {
  unsigned *flags = shared_zeros();
  for (int gpu = 0; gpu < gpus; ++gpu) {
    CHECK(hipSetDevice(gpu));
    for (int busy = 0; busy < 2; ++busy) {
      hipStream_t stream = nullptr;
      CHECK(hipStreamCreate(&stream));
      unsigned *started = &flags[1 + 2 * gpu + busy];
      spin<<<1, 64, 0, stream>>>(flags, started);
      await(started);
    }
    CHECK(hipStreamCreate(&idle[gpu]));
  }
}

__global__ void follow(const volatile unsigned *go, unsigned *started, unsigned *nowhere) {
  *started = 1;
  while (*go == 0) {
  }
  *nowhere = 1; // at: follow
}

__global__ void lead(volatile unsigned *go) {
  asm volatile("global_store_dword %0, %1, off\n s_trap 2" : : "v"(go), "v"(1)); // at: lead
}

// Two GPUs fail within a few cycles of each other.
static void together() {
  unsigned *flags = shared_zeros();
  CHECK(hipSetDevice(1));
  follow<<<1, 64>>>(&flags[0], &flags[1], nullptr);
  await(&flags[1]);
  CHECK(hipSetDevice(0));
  lead<<<1, 64>>>(&flags[0]);
}

int main(int argc, char **argv) {
  const auto is = [&](const char *name) { return argc > 1 && strcmp(argv[1], name) == 0; };
  // Past 2 MiB, a buffer has pages of its own.
  unsigned *large = allocate(4 * kWords), *small = allocate(1024);
  warm_up<<<64, 64>>>(large);
  CHECK(hipDeviceSynchronize());

  if (is("overrun")) {
    fill<<<2, 64>>>(large, 4 * kWords + 100);
  } else if (is("short-overrun")) {
    fill<<<1, 64>>>(small, 1024 - 32);
  } else if (is("freed")) {
    CHECK(hipFree(large));
    gather<<<1, 64>>>(small, large + kWords, small);
  } else if (is("null")) {
    call<<<1, 1>>>(nullptr);
  } else if (is("host")) {
    fill<<<1, 64>>>(static_cast<unsigned *>(malloc(256)), 0);
  } else if (is("read-only")) {
    fill<<<1, 64>>>(read_only(true), 0);
  } else if (is("protected")) {
    fill<<<1, 64>>>(read_only(false), 1024 - 32);
  } else if (is("unmapped")) {
    fill<<<1, 64>>>(unmapped(), 16);
  } else if (is("hang")) {
    spin<<<1, 64>>>(large + kWords, small);
  } else if (is("trap")) {
    insist<<<4, 128>>>(4);
    insist<<<4, 128>>>(3);
    insist<<<4, 128>>>(4);
  } else if (is("assert")) {
    verify<<<1, 64>>>(large);
  } else if (is("deep")) {
    recurse<<<1, 64>>>(large, 100000, 0);
  } else if (is("deep-with-room")) {
    CHECK(hipDeviceSetLimit(0, 4096)); // hipLimitStackSize
    recurse<<<1, 64>>>(large, 100000, 0);
  } else if (is("shallow-overrun")) {
    recurse<<<1, 64>>>(large, 1, 4 * kWords + 100);
  } else if (is("illegal")) {
    garbage<<<1, 64>>>();
  } else if (is("leap")) {
    leap<<<1, 64>>>(nullptr);
  } else if (is("plant")) {
    plant<<<3, 128>>>(nullptr, large + kWords);
  } else if (is("crowd")) {
    hipStream_t idle[8];
    occupy(8, idle);
    CHECK(hipSetDevice(5));
    fill<<<1, 64, 0, idle[5]>>>(nullptr, 0);
  } else if (is("together")) {
    together();
  }
  CHECK(hipDeviceSynchronize());
  puts("survived");
}
