// Stacks, calls, pointers of unknown space, and loads and stores of every size.
#include "differential.h"

#define NOINLINE __attribute__((noinline))

// An array indexed at run time. A short one stays in registers; a long one goes to scratch.
template <class T, unsigned N> BOTH u64 shuffle(u32 seed, u32 first) {
  T table[N];
  for (unsigned i = 0; i < N; ++i)
    table[i] = T(seed % 100 + i * i);
  u64 sum = 0;
  for (unsigned turn = 0; turn < 4; ++turn) {
    table[(first + turn * 5) % N] += T(turn + 1);
    sum = sum * 31 + u64(table[(seed >> turn) % N]);
  }
  return sum;
}

struct __attribute__((packed)) Record {
  u8 tag;
  u64 wide;
  i16 narrow;
  u32 three[3];
};

BOTH NOINLINE Record make_record(u32 a, u32 b) {
  return {u8(a), u64(a) * b, i16(b), {a, b, a ^ b}};
}

BOTH NOINLINE u64 digest(Record record, u32 index) {
  return record.tag + record.wide * 3 + u64(record.narrow) + record.three[index % 3];
}

// NOLINTNEXTLINE(misc-no-recursion): the stack is what this tests.
BOTH NOINLINE u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

BOTH NOINLINE u32 doubled(u32 value) { return 2 * value; }
BOTH NOINLINE u32 inverted(u32 value) { return ~value; }

BOTH u32 call_one(u32 which, u32 value) {
  u32 (*volatile function)(u32) = which % 2 == 0 ? doubled : inverted;
  return function(value);
}

BOTH u32 look_up(u32 index) {
  static constexpr u16 primes[] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41};
  return primes[index % 13];
}

// More live values than there are ordinary registers in a workgroup of 1024.
BOTH u32 crowded(u32 a, u32 b) {
  volatile u32 source = a;
  u32 values[150];
#pragma unroll
  for (u32 &value : values)
    value = source = source * 3 + b;
#pragma unroll
  for (int i = 149; i >= 0; --i)
    source = (source ^ values[i]) * 5;
  return source;
}

constexpr unsigned kBlock = 96;

template <class T> __device__ NOINLINE void copy(T *to, const T *from) { *to = *from; }

// Passes each element on to its neighbour through global memory, LDS or the stack, by lane.
template <class T> __global__ void relay(const T *in, T *spare, T *out) {
  __shared__ T shared[kBlock];
  T own;
  const unsigned i = THREAD_ID;
  T *const places[] = {&spare[i], &shared[i], &own};
  copy(places[i % 3], &in[i]);
  const T value = *places[i % 3];
  SYNC_THREADS();
  shared[(i + 1) % kBlock] = value;
  SYNC_THREADS();
  out[i] = shared[i];
}

template <class T> void check_relay() {
  const size_t bytes = kBlock * sizeof(T);
  Array<u8> in(bytes, scramble), spare(bytes), out(bytes);
  const auto typed = [](Array<u8> &array) { return reinterpret_cast<T *>(array.device()); };
  relay<T><<<1, kBlock>>>(typed(in), typed(spare), typed(out));
  expect("relay", out, [&](size_t i) { return in[(i + bytes - sizeof(T)) % bytes]; });
}

// Loads past the end of a buffer resource give zero, and stores there are dropped.
__global__ void bounded(u32 *in, u32 *out, int in_bytes, int out_bytes) {
  const int raw_dwords = 0x20000, offset = static_cast<int>(THREAD_ID) * 16;
  const auto source = __builtin_amdgcn_make_buffer_rsrc(in, 0, in_bytes, raw_dwords);
  const auto target = __builtin_amdgcn_make_buffer_rsrc(out, 0, out_bytes, raw_dwords);
  const auto values = __builtin_amdgcn_raw_buffer_load_b128(source, offset, 0, 0);
  __builtin_amdgcn_raw_buffer_store_b128(values + 1, target, offset, 0, 0);
}

// Each work-item of a three-dimensional grid writes its own coordinates.
__global__ void coordinates(u32 *out) {
  const u32 x = GLOBAL_ID;
  const u32 y = __builtin_amdgcn_workgroup_id_y() * __builtin_amdgcn_workgroup_size_y() +
                __builtin_amdgcn_workitem_id_y();
  const u32 z = __builtin_amdgcn_workgroup_id_z() * __builtin_amdgcn_workgroup_size_z() +
                __builtin_amdgcn_workitem_id_z();
  out[(z * __builtin_amdgcn_grid_size_y() + y) * __builtin_amdgcn_grid_size_x() + x] =
      x + 100 * y + 10000 * z;
}

int main() {
  SAME(u64, u32, shuffle<u32, 16>(a, b));
  SAME(u64, u32, shuffle<f64, 8>(a, b));
  SAME(u64, u32, shuffle<i8, 75>(a, b));
  SAME(u64, u32, shuffle<i16, 70>(a, b));
  SAME(u64, u32, shuffle<u64, 50>(a, b));
  SAME(u64, u32, digest(make_record(a, b), c));
  SAME(u32, u32, fibonacci(a % 6));
  SAME(u32, u32, call_one(a, b));
  SAME(u32, u32, look_up(a));
  SAME(u32, u32, crowded(a, b));

  check_relay<u8>();
  check_relay<u16>();
  check_relay<u32>();
  check_relay<u64>();
  check_relay<Vector<u32, 4>>();
  check_relay<Record>();

  Array<u32> in(4 * kWave, scramble), out(4 * kWave, zero);
  bounded<<<1, kWave>>>(in.device(), out.device(), 4 * 101, 4 * 202);
  expect("bounded", out, [&](size_t i) { return i < 101 ? in[i] + 1 : i < 202 ? 1 : 0; });

  Array<u32> grid(size_t{10} * 9 * 28);
  coordinates<<<dim3(2, 3, 4), dim3(5, 3, 7)>>>(grid.device());
  expect("coordinates", grid,
         [](size_t i) { return i % 10 + 100 * (i / 10 % 9) + 10000 * (i / 90); });
  return verdict("memory");
}
