// Every work-item updates a few shared cells, in global memory and in LDS.
#include "support.h"

constexpr unsigned kBlocks = 8, kBlock = 192, kCells = 5;
constexpr int kRelaxed = __ATOMIC_RELAXED, kAgent = __HIP_MEMORY_SCOPE_AGENT;

// Whole numbers, and small ones for floats, so that the order of a sum does not matter.
template <class T> BOTH T operand(unsigned item) {
  const bool is_float = static_cast<T>(0.5) != 0;
  return is_float ? static_cast<T>(static_cast<int>(scramble(item) % 200) - 100)
                  : static_cast<T>(scramble(item));
}

template <class T, class Update> __global__ void in_memory(T *cells, Update update) {
  update(&cells[BLOCK_ID * kCells + THREAD_ID % kCells], operand<T>(GLOBAL_ID));
}

template <class T, class Update> __global__ void in_lds(T *cells, Update update) {
  __shared__ T local[kCells];
  const unsigned own = THREAD_ID;
  if (own < kCells)
    local[own] = cells[BLOCK_ID * kCells + own];
  SYNC_THREADS();
  update(&local[own % kCells], operand<T>(GLOBAL_ID));
  SYNC_THREADS();
  if (own < kCells)
    cells[BLOCK_ID * kCells + own] = local[own];
}

template <class T, class Update, class Combine>
void check(const char *what, Update update, Combine combine) {
  const auto first = [](size_t cell) { return operand<T>(cell + 9999); };
  const auto expected = [&](size_t cell) {
    T value = first(cell);
    for (unsigned own = cell % kCells; own < kBlock; own += kCells)
      value = combine(value, operand<T>(cell / kCells * kBlock + own));
    return value;
  };
  Array<T> global(kBlocks * kCells, first), shared(kBlocks * kCells, first);
  in_memory<<<kBlocks, kBlock>>>(global.device(), update);
  in_lds<<<kBlocks, kBlock>>>(shared.device(), update);
  expect(what, global, expected);
  expect(what, shared, expected);
}

#define ATOMIC(T, on_gpu, on_cpu)                                                                  \
  check<T>(                                                                                        \
      #on_gpu, [] __device__(T * cell, T value) { on_gpu; },                                       \
      [](T old, T value) { return static_cast<T>(on_cpu); })

template <class T> void ordered() {
  ATOMIC(T, __hip_atomic_fetch_min(cell, value, kRelaxed, kAgent), old < value ? old : value);
  ATOMIC(T, __hip_atomic_fetch_max(cell, value, kRelaxed, kAgent), old > value ? old : value);
}

template <class T> void numbers() {
  ordered<T>();
  ATOMIC(T, __hip_atomic_fetch_add(cell, value, kRelaxed, kAgent), old + value);
  ATOMIC(T, __atomic_fetch_sub(cell, value, __ATOMIC_SEQ_CST), old - value);
}

template <class T> __device__ void multiply(T *cell, T factor) {
  T old = *cell;
  while (!__atomic_compare_exchange_n(cell, &old, old * factor, false, kRelaxed, kRelaxed)) {
  }
}

template <class T> void integers() {
  numbers<T>();
  ATOMIC(T, __atomic_fetch_and(cell, value | ~(value & -value), kRelaxed),
         old & (value | ~(value & -value)));
  ATOMIC(T, __atomic_fetch_or(cell, value & -value, kRelaxed), old | (value & -value));
  ATOMIC(T, __atomic_fetch_xor(cell, value, kRelaxed), old ^ value);
  // clang 19 miscompiles a narrower compare-and-swap: it reads a lane mask after a loop that has
  // cleared the lanes which left early.
  if constexpr (sizeof(T) >= 4)
    ATOMIC(T, multiply(cell, value | 1), old * (value | 1));
}

// What the atomics return matters here: each ticket is drawn once, and each token passed on once.
__global__ void draw(unsigned *counter, unsigned *drawn, uint64_t *token, uint64_t *passed) {
  __atomic_fetch_add(&drawn[__atomic_fetch_add(counter, 1, kRelaxed)], 1, kRelaxed);
  __atomic_fetch_add(passed, __atomic_exchange_n(token, GLOBAL_ID + 1, kRelaxed), kRelaxed);
}

int main() {
  integers<uint16_t>();
  integers<uint32_t>();
  integers<uint64_t>();
  ordered<int32_t>();
  ordered<int64_t>();
  numbers<float>();
  numbers<double>();
  ATOMIC(uint32_t, __builtin_amdgcn_atomic_inc32(cell, 10, kRelaxed, "agent"),
         old >= 10 ? 0 : old + 1);
  ATOMIC(uint64_t, __builtin_amdgcn_atomic_dec64(cell, 10, kRelaxed, "agent"),
         old == 0 || old > 10 ? 10 : old - 1);

  const uint64_t items = uint64_t{kBlocks} * kBlock;
  Array<unsigned> counter(1, zero), drawn(items, zero);
  Array<uint64_t> token(1, zero), passed(1, zero);
  draw<<<kBlocks, kBlock>>>(counter.device(), drawn.device(), token.device(), passed.device());
  expect("tickets", drawn, [](size_t) { return 1; });
  expect("tokens", passed, [&](size_t) { return items * (items + 1) / 2 - token.fetch()[0]; });
  return verdict("atomics");
}
