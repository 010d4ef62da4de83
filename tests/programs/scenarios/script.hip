// A HIP program that does what its command line says, such as: launch alpha sync check
#include "script.h"

#include "kernels.h"

#include <atomic>
#include <mutex>

extern "C" {
hipError_t hipInit(unsigned flags);
hipError_t hipDeviceReset();
hipError_t hipMemset(void *to, int value, size_t bytes);
hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags);
hipError_t hipExtStreamCreateWithCUMask(hipStream_t *stream, unsigned words, const unsigned *mask);
hipError_t hipEventCreate(void **event);
hipError_t hipEventRecord(void *event, hipStream_t stream);
hipError_t hipEventSynchronize(void *event);
hipError_t hipEventElapsedTime(float *milliseconds, void *start, void *stop);
hipError_t hipExtLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                              size_t lds_bytes, hipStream_t stream, void *start, void *stop,
                              int flags);
hipError_t hipStreamWaitEvent(hipStream_t stream, void *event, unsigned flags);
hipError_t hipLaunchHostFunc(hipStream_t stream, void (*function)(void *), void *data);
hipError_t hipStreamBeginCapture(hipStream_t stream, int mode);
hipError_t hipStreamEndCapture(hipStream_t stream, void **graph);
hipError_t hipGraphInstantiateWithFlags(void **runnable, void *graph, unsigned long long flags);
hipError_t hipGraphLaunch(void *runnable, hipStream_t stream);
hipError_t hipLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                      unsigned lds_bytes, hipStream_t stream);
}

namespace {

constexpr unsigned kNonBlocking = 1;

struct Counter {
  unsigned *on_gpu = nullptr;
  std::atomic<unsigned> launched{0};
};

// Never destroyed, so that a static destructor can still launch.
std::map<int, Counter> &counters = *new std::map<int, Counter>;
std::map<int, hipStream_t> &streams = *new std::map<int, hipStream_t>;
std::mutex maps;
void *event = nullptr;

thread_local int gpu = 0;
thread_local hipStream_t stream = nullptr;
thread_local unsigned blocks = 8;
thread_local unsigned rounds = 0;

Counter &counter() {
  const std::lock_guard<std::mutex> lock(maps);
  Counter &counter = counters[gpu];
  if (counter.on_gpu == nullptr) {
    const unsigned zeros[2] = {};
    CHECK(hipMalloc(reinterpret_cast<void **>(&counter.on_gpu), sizeof zeros));
    CHECK(hipMemcpy(counter.on_gpu, zeros, sizeof zeros, hipMemcpyHostToDevice));
  }
  return counter;
}

void launch(const std::string &name, bool cooperative = false) {
  using Kernel = void (*)(unsigned *, unsigned);
  const std::map<std::string, Kernel> kernels = {
      {"alpha", alpha},           {"beta", beta},         {"present", present}, {"churn", churn},
      {"await_flag", await_flag}, {"set_flag", set_flag}, {"diverge", diverge}};
  Counter &count = counter();
  void *arguments[] = {static_cast<void *>(&count.on_gpu), &rounds};
  const auto *kernel = reinterpret_cast<const void *>(kernels.at(name));
  CHECK(cooperative ? hipLaunchCooperativeKernel(kernel, blocks, 64, arguments, 0, stream)
                    : hipLaunchKernel(kernel, blocks, 64, arguments, 0, stream));
  count.launched += blocks;
}

// Gives a dispatch of `churn` events of its own, launches `alpha` behind it, and says how many
// nanoseconds lie between the events.
void say_event_time() {
  Counter &count = counter();
  void *arguments[] = {static_cast<void *>(&count.on_gpu), &rounds};
  void *start = nullptr;
  void *stop = nullptr;
  float milliseconds = 0;
  CHECK(hipEventCreate(&start));
  CHECK(hipEventCreate(&stop));
  CHECK(hipExtLaunchKernel(reinterpret_cast<const void *>(churn), blocks, 64, arguments, 0, stream,
                           start, stop, 0));
  count.launched += blocks;
  launch("alpha");
  CHECK(hipEventSynchronize(stop));
  CHECK(hipEventElapsedTime(&milliseconds, start, stop));
  say(std::to_string(static_cast<long>(milliseconds * 1e6)));
}

// Every workgroup that was launched has run exactly once.
void check() {
  unsigned ran = 0;
  CHECK(hipDeviceSynchronize());
  CHECK(hipMemcpy(&ran, counter().on_gpu, sizeof ran, hipMemcpyDeviceToHost));
  require(ran == counter().launched, "the count of workgroups");
  say("checked");
}

// Large enough for HIP to queue it on a copy engine, behind the stream's last kernel.
void download() {
  constexpr size_t kBytes = size_t{4} << 20;
  std::vector<char> on_host(kBytes);
  static void *on_gpu = nullptr;
  if (on_gpu == nullptr)
    CHECK(hipMalloc(&on_gpu, kBytes));
  CHECK(hipMemcpy(on_host.data(), on_gpu, kBytes, hipMemcpyDeviceToHost));
}

void select_stream(int number) {
  const std::lock_guard<std::mutex> lock(maps);
  if (streams.count(number) == 0)
    CHECK(hipStreamCreateWithFlags(&streams[number], kNonBlocking));
  stream = streams[number];
}

void replay_graph(Script &script) {
  const int replays = script.number();
  const unsigned before = counter().launched;
  void *graph = nullptr;
  void *runnable = nullptr;
  CHECK(hipStreamBeginCapture(stream, 0));
  script.block().run();
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiateWithFlags(&runnable, graph, 0));
  for (int replay = 0; replay < replays; ++replay)
    CHECK(hipGraphLaunch(runnable, stream));
  counter().launched = before + (counter().launched - before) * replays;
}

} // namespace

int main(int count, char **arguments) {
  Script::Words &words = common_words();
  words.merge(Script::Words{
      {"init", [](Script &) { CHECK(hipInit(0)); }},
      {"gpu", [](Script &s) { CHECK(hipSetDevice(gpu = s.number())); }},
      {"stream", [](Script &s) { select_stream(s.number()); }},
      {"masked-stream",
       [](Script &s) {
         const unsigned mask = s.number();
         CHECK(hipExtStreamCreateWithCUMask(&stream, 1, &mask));
       }},
      {"blocks", [](Script &s) { blocks = s.number(); }},
      {"rounds", [](Script &s) { rounds = s.number(); }},
      {"launch", [](Script &s) { launch(s.word()); }},
      {"launch-cooperative", [](Script &s) { launch(s.word(), true); }},
      {"fill", [](Script &) { CHECK(hipMemset(counter().on_gpu + 1, 0, sizeof(unsigned))); }},
      {"download", [](Script &) { download(); }},
      {"sync", [](Script &) { CHECK(hipDeviceSynchronize()); }},
      {"sync-stream", [](Script &) { CHECK(hipStreamSynchronize(stream)); }},
      {"check", [](Script &) { check(); }},
      {"reset",
       [](Script &) {
         CHECK(hipDeviceReset());
         counters.erase(gpu);
       }},
      {"record-event",
       [](Script &) {
         CHECK(hipEventCreate(&event));
         CHECK(hipEventRecord(event, stream));
       }},
      {"await-event", [](Script &) { CHECK(hipStreamWaitEvent(stream, event, 0)); }},
      {"say-event-time", [](Script &) { say_event_time(); }},
      {"graph", replay_graph},
      {"callback",
       [](Script &s) { CHECK(hipLaunchHostFunc(stream, run_and_delete, new Script(s.block()))); }},
  });
  Script({arguments + 1, arguments + count}, words).run();
}
