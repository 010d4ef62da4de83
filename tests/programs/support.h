// What the programs share beyond HIP itself: device arrays, seeded inputs and the verdict.
#pragma once
#include "hipmin.h"

#include <stdint.h>
#include <string.h>

#define __host__ __attribute__((host))
#define BOTH __host__ __device__

// An array on the host with a twin on the GPU.
template <class T> class Array {
public:
  explicit Array(size_t count) : count_(count), host_(static_cast<T *>(calloc(count, sizeof(T)))) {
    CHECK(hipMalloc(reinterpret_cast<void **>(&device_), bytes()));
  }
  // Element i is make(i), on both sides.
  template <class Make> Array(size_t count, Make make) : Array(count) {
    for (size_t i = 0; i < count; ++i)
      host_[i] = static_cast<T>(make(i));
    CHECK(hipMemcpy(device_, host_, bytes(), hipMemcpyHostToDevice));
  }
  Array(const Array &) = delete;
  Array &operator=(const Array &) = delete;
  ~Array() {
    CHECK(hipFree(device_));
    free(host_);
  }

  T *device() const { return device_; }
  const T *host() const { return host_; }
  T &operator[](size_t i) const { return host_[i]; }
  size_t size() const { return count_; }

  // Waits for the default stream, then copies the GPU's side to the host's.
  Array &fetch() {
    CHECK(hipGetLastError());
    CHECK(hipMemcpy(host_, device_, bytes(), hipMemcpyDeviceToHost));
    return *this;
  }

private:
  size_t bytes() const { return count_ * sizeof(T); }

  size_t count_;
  T *host_;
  T *device_ = nullptr;
};

inline int zero(size_t) { return 0; }

// Well-mixed bits that depend only on `seed`.
BOTH inline uint64_t scramble(uint64_t seed) {
  uint64_t bits = (seed + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

inline int checks = 0;
inline int failures = 0;

inline void tally(bool passed) {
  __atomic_add_fetch(&checks, 1, __ATOMIC_RELAXED);
  __atomic_add_fetch(&failures, passed ? 0 : 1, __ATOMIC_RELAXED);
}

// Checks that element i of what the GPU left in `got` is expected(i).
template <class T, class Expected> void expect(const char *what, Array<T> &got, Expected expected) {
  got.fetch();
  for (size_t i = 0; i < got.size(); ++i) {
    const T wanted = static_cast<T>(expected(i));
    if (got[i] != wanted) {
      fprintf(stderr, "%s: element %zu is %.17g, not %.17g\n", what, i, static_cast<double>(got[i]),
              static_cast<double>(wanted));
      return tally(false);
    }
  }
  tally(true);
}

// The exit status of a program.
inline int verdict(const char *program) {
  printf("%s: %d of %d checks passed\n", program, checks - failures, checks);
  return failures == 0 && checks > 0 ? 0 : 1;
}
