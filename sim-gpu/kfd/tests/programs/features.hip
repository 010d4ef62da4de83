// Uses the parts of HIP that lean on the driver, on every GPU. Each argument names one exercise.
#include "support.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

extern "C" {
hipError_t hipMemset(void *to, int value, size_t bytes);
hipError_t hipMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t bytes);
hipError_t hipMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                       size_t height, hipMemcpyKind kind);
hipError_t hipHostMalloc(void **pointer, size_t bytes, unsigned flags);
hipError_t hipEventCreate(void **event);
hipError_t hipEventRecord(void *event, hipStream_t stream);
hipError_t hipEventSynchronize(void *event);
hipError_t hipEventElapsedTime(float *milliseconds, void *start, void *end);
}

namespace {

constexpr unsigned kCount = 1 << 16;

__global__ void add(unsigned *values, unsigned amount) { values[GLOBAL_ID] += amount; }

__global__ void await(unsigned *flag) {
  while (__atomic_load_n(flag, __ATOMIC_ACQUIRE) == 0)
    __builtin_amdgcn_s_sleep(1);
}

__global__ void release(unsigned *flag) { __atomic_store_n(flag, 1, __ATOMIC_RELEASE); }

void one_kernel() {
  Array<unsigned> values(256, zero);
  add<<<1, 256>>>(values.device(), 7);
  expect("kernel", values, [](size_t) { return 7; });
}

// Fills on the first GPU, and adds one on each while the data passes along them.
void chain() {
  int gpus = 0;
  CHECK(hipGetDeviceCount(&gpus));
  Array<unsigned> first(kCount);
  CHECK(hipMemset(first.device(), 1, kCount * 4));
  for (int gpu = 0; gpu < gpus; ++gpu) {
    CHECK(hipSetDevice(gpu));
    Array<unsigned> own(kCount);
    CHECK(hipMemcpyPeer(own.device(), gpu, first.device(), 0, kCount * 4));
    add<<<kCount / 256, 256>>>(own.device(), 1);
    CHECK(hipDeviceSynchronize());
    CHECK(hipMemcpyPeer(first.device(), 0, own.device(), gpu, kCount * 4));
    CHECK(hipDeviceSynchronize());
  }
  CHECK(hipSetDevice(0));
  expect("chain", first, [&](size_t) { return 0x01010101 + gpus; });
}

// Copies a block of columns out of pinned memory, and times a kernel.
void pinned() {
  unsigned *host = nullptr;
  CHECK(hipHostMalloc(reinterpret_cast<void **>(&host), kCount * 4, 0));
  for (unsigned i = 0; i < kCount; ++i)
    host[i] = i;
  void *events[2];
  for (void *&event : events)
    CHECK(hipEventCreate(&event));
  CHECK(hipEventRecord(events[0], nullptr));
  add<<<kCount / 256, 256>>>(host, 5);
  CHECK(hipEventRecord(events[1], nullptr));
  CHECK(hipEventSynchronize(events[1]));
  float milliseconds = 0;
  CHECK(hipEventElapsedTime(&milliseconds, events[0], events[1]));
  tally(milliseconds > 0);

  Array<unsigned> block(64 * 256);
  CHECK(hipMemcpy2D(block.device(), 64 * 4, host + 3, 256 * 4, 64 * 4, 256, hipMemcpyHostToDevice));
  expect("block", block, [](size_t i) { return i / 64 * 256 + i % 64 + 3 + 5; });
}

// Prints the milliseconds between two events around `work`, with the host asleep on either side.
template <class Work> void print_event_time(Work work) {
  void *events[2];
  for (void *&event : events)
    CHECK(hipEventCreate(&event));
  CHECK(hipEventRecord(events[0], nullptr));
  usleep(50000);
  work();
  CHECK(hipDeviceSynchronize());
  usleep(50000);
  CHECK(hipEventRecord(events[1], nullptr));
  CHECK(hipEventSynchronize(events[1]));
  float milliseconds = 0;
  CHECK(hipEventElapsedTime(&milliseconds, events[0], events[1]));
  printf("%.6f\n", milliseconds);
}

// Times a copy of 4 MiB to the GPU, and then a kernel, which is the program's last dispatch.
void timed() {
  constexpr size_t kBytes = 4 << 20;
  unsigned *host = nullptr;
  unsigned *values = nullptr;
  CHECK(hipHostMalloc(reinterpret_cast<void **>(&host), kBytes, 0));
  CHECK(hipMalloc(reinterpret_cast<void **>(&values), kBytes));
  one_kernel();
  print_event_time([&] { CHECK(hipMemcpy(values, host, kBytes, hipMemcpyHostToDevice)); });
  print_event_time([&] { add<<<1024, 256>>>(values, 1); });
}

void handshake() {
  Array<unsigned> flag(1, zero);
  hipStream_t streams[2];
  for (hipStream_t &stream : streams)
    CHECK(hipStreamCreate(&stream));
  await<<<1, 1, 0, streams[0]>>>(flag.device());
  release<<<1, 1, 0, streams[1]>>>(flag.device());
  CHECK(hipStreamSynchronize(streams[0]));
  expect("flag", flag, [](size_t) { return 1; });
}

// Before the runtime starts, the child uses the GPU too. After that, it only exits.
void forked(bool child_works) {
  const pid_t child = fork();
  if (child == 0) {
    if (child_works)
      one_kernel();
    _exit(failures);
  }
  one_kernel();
  int status = -1;
  waitpid(child, &status, 0);
  tally(status == 0);
}

// A thread that spins would use the whole second.
void idle() {
  const auto microseconds = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec +
           usage.ru_stime.tv_usec;
  };
  one_kernel();
  const long before = microseconds();
  sleep(1);
  printf("idle for a second: %ld us of CPU time\n", microseconds() - before);
  tally(microseconds() - before < 100000);
}

void small_files() {
  // HIP compiles its own kernels at start-up, through files.
  const rlimit limit{16 << 20, 16 << 20};
  tally(setrlimit(RLIMIT_FSIZE, &limit) == 0);
  const Array<char> large(64 << 20);
  one_kernel();
}

} // namespace

int main(int argc, char **argv) {
  const struct {
    const char *name;
    void (*run)();
  } exercises[] = {
      {"chain", chain},
      {"pinned", pinned},
      {"timed", timed},
      {"handshake", handshake},
      {"fork-early", [] { forked(true); }},
      {"fork-late", [] { forked(false); }},
      {"idle", idle},
      {"small-files", small_files},
  };
  for (int argument = 1; argument < argc; ++argument)
    for (const auto &exercise : exercises)
      if (strcmp(argv[argument], exercise.name) == 0)
        exercise.run();
  return verdict("features");
}
