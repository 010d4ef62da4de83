// Misuses the sampling ioctl of the first GPU, and prints each answer.
#include <fcntl.h>
#include <sys/ioctl.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <fstream>

namespace {

// From the kfd_ioctl.h of AMD's packaged driver.
struct Setting {
  uint64_t interval, minimum, maximum, flags;
  uint32_t method, unit;
};
struct Request {
  Setting *settings;
  uint32_t count, op, gpu_id, trace_id, flags, version;
};
constexpr uint32_t kCreate = 1;
constexpr uint32_t kDestroy = 2;
constexpr uint32_t kStop = 4;
constexpr uint32_t kStochastic = 2;
constexpr uint32_t kCycles = 1;

} // namespace

int main() {
  const int driver = open("/dev/kfd", O_RDWR);
  uint32_t gpu_id = 0;
  std::ifstream("/sys/devices/virtual/kfd/kfd/topology/nodes/1/gpu_id") >> gpu_id;
  const auto ask = [&](const char *what, Request request) {
    request.gpu_id = gpu_id;
    const bool passed = ioctl(driver, _IOWR('K', 0x85, Request), &request) == 0;
    std::printf("%s: %s\n", what, passed ? "ok" : strerrorname_np(errno));
    return request.trace_id;
  };
  const auto create = [&](const char *what, uint64_t interval, uint32_t count) {
    Setting settings[2] = {{interval, 0, 0, 0, kStochastic, kCycles}};
    return ask(what, {settings, count, kCreate});
  };
  create("too short", 128, 1);
  create("no power of two", 1000, 1);
  create("two settings", 256, 2);
  const uint32_t first = create("first", 256, 1);
  create("another interval", 512, 1);
  ask("stop before start", {nullptr, 0, kStop, 0, first});
  ask("destroy", {nullptr, 0, kDestroy, 0, first});
  create("second", 256, 1);
  ask("the first's id", {nullptr, 0, kDestroy, 0, first});
}
