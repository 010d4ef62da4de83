// One kernel for each kind of advice, with its repair. A comment names the kind on the line that
// the advice must point at.
#include "common.h"

MISTAKE row_sums(const float *in, float *out) {
  __shared__ float tile[64][64 + kRepaired];
  const unsigned lane = THREAD_ID % 64;
  for (unsigned row = THREAD_ID / 64; row < 64; row += 4)
    tile[row][lane] = in[row * 64 + lane];
  SYNC_THREADS();
  float sum = 0;
#pragma nounroll
  for (unsigned column = 0; column < 64; ++column)
    sum += tile[lane][column]; // bank-conflict
  out[GLOBAL_ID] = sum;
}

MISTAKE chunk_sums(const float *in, float *out) {
  const unsigned own = GLOBAL_ID;
  float sum = 0;
#pragma nounroll
  for (unsigned step = 0; step < 32; ++step)
    sum += kRepaired ? in[step * kThreads + own] : in[own * 32 + step]; // uncoalesced
  out[own] = sum;
}

MISTAKE invert_bytes(const uint8_t *in, uint8_t *out, unsigned bytes) {
  if constexpr (kRepaired) {
    for (unsigned index = GLOBAL_ID; index < bytes / 16; index += kThreads)
      reinterpret_cast<Word4 *>(out)[index] = ~reinterpret_cast<const Word4 *>(in)[index];
  } else {
    for (unsigned index = GLOBAL_ID; index < bytes; index += kThreads)
      out[index] = ~in[index]; // narrow-access
  }
}

MISTAKE look_up(float *out) {
  const unsigned own = GLOBAL_ID;
  float table[96], sum = 0;
#pragma unroll
  for (unsigned entry = 0; entry < 96; ++entry)
    table[entry] = entry * 0.5F + own; // scratch
#pragma nounroll
  for (unsigned step = 0; step < 32; ++step) {
    const unsigned entry = (own * 7 + step) % 64;
    sum += kRepaired ? entry * 0.5F + own : table[entry]; // scratch
  }
  out[own] = sum;
}

MISTAKE column_sums(const float *in, float *out) {
  constexpr unsigned batch = kRepaired ? 8 : 1;
  float sum = 0;
#pragma nounroll
  for (unsigned row = 0; row < 64; row += batch) {
#pragma unroll
    for (unsigned next = 0; next < batch; ++next)
      sum += in[(row + next) * 1024 + GLOBAL_ID]; // load-used-early
  }
  out[GLOBAL_ID] = sum;
}

// Each work-item follows a chain of indices, so only other waves can hide its loads.
MISTAKE follow_chain(const unsigned *next, unsigned *out) {
  __shared__ unsigned staged[kRepaired ? kBlock : 15 * 1024];
  staged[THREAD_ID] = GLOBAL_ID;
  SYNC_THREADS();
  unsigned index = staged[THREAD_ID ^ 1];
#pragma nounroll
  for (unsigned step = 0; step < 16; ++step)
    index = (index + next[index]) % 1024; // low-occupancy
  out[GLOBAL_ID] = index;
}

MISTAKE evaluate_all(float *out, unsigned count, unsigned threads) {
  for (unsigned index = GLOBAL_ID; index < count; index += threads)
    out[index] = polynomial<64>(index, 0.5F); // few-workgroups
}

MISTAKE odd_and_even(float *out, unsigned passes) {
  float value = GLOBAL_ID;
  const bool is_odd = (kRepaired ? THREAD_ID / 64 : THREAD_ID) % 2 == 1;
  if (is_odd) { // divergence
#pragma nounroll
    for (unsigned pass = 0; pass < passes; ++pass)
      value = polynomial<16>(value, 0.25F);
  } else {
#pragma nounroll
    for (unsigned pass = 0; pass < passes; ++pass)
      value = polynomial<12>(value * value, 0.75F);
  }
  out[GLOBAL_ID] = value;
}

MISTAKE first_wave_prepares(float *out, unsigned rounds) {
  __shared__ float prepared[16][64];
  const unsigned wave = THREAD_ID / 64, lane = THREAD_ID % 64;
  float sum = lane;
#pragma nounroll
  for (unsigned round = 0; round < rounds; ++round) {
    const unsigned first = kRepaired ? wave * 4 : 0, count = kRepaired ? 4 : wave == 0 ? 16 : 0;
#pragma nounroll
    for (unsigned row = first; row < first + count; ++row)
      prepared[row][lane] = polynomial<24>(sum + row, 0.5F);
    SYNC_THREADS(); // barrier-imbalance
    sum += prepared[round % 16][lane];
    SYNC_THREADS();
  }
  out[GLOBAL_ID] = sum;
}

MISTAKE continued_fraction(float *out, unsigned passes) {
  float value = GLOBAL_ID;
#pragma nounroll
  for (unsigned pass = 0; pass < passes; ++pass) {
    const float above = value + 3, below = value + 1;
    value = kRepaired ? above * __builtin_amdgcn_rcpf(below) : above / below; // slow-math
  }
  out[GLOBAL_ID] = value;
}

// A lane may read another lane's register only some cycles after it was written.
template <int kControl> __device__ inline int add_neighbour(int value) {
  return value + __builtin_amdgcn_update_dpp(0, value, kControl, 0xf, 0xf, true); // hazard-nops
}

MISTAKE scan_rows(int *out) {
  constexpr int together = kRepaired ? 4 : 1;
#pragma nounroll
  for (int row = 0; row < 4; row += together) {
    int values[together];
#pragma unroll
    for (int next = 0; next < together; ++next)
      values[next] = static_cast<int>(THREAD_ID) + row + next;
#pragma unroll 4
    for (unsigned pass = 0; pass < 64; ++pass) {
      for (int &value : values)
        value = add_neighbour<0x111>(value);
      for (int &value : values)
        value = add_neighbour<0x112>(value);
      for (int &value : values)
        value = add_neighbour<0x114>(value);
      for (int &value : values)
        value = add_neighbour<0x118>(value);
    }
#pragma unroll
    for (int next = 0; next < together; ++next)
      out[(row + next) * kThreads + GLOBAL_ID] = values[next];
  }
}

MISTAKE count_hits(unsigned *counts, unsigned passes) {
  unsigned own = 0;
  for (unsigned pass = 0; pass < passes; ++pass) {
    const unsigned hit = (GLOBAL_ID + pass) % 3;
    if constexpr (kRepaired)
      own += hit;
    else
      __atomic_fetch_add(&counts[THREAD_ID % 2], hit, __ATOMIC_RELAXED); // atomic-contention
  }
  if constexpr (kRepaired)
    counts[GLOBAL_ID] = own;
}

MISTAKE clear(float *out) {
  if constexpr (kRepaired) {
    for (unsigned step = 0; step < 4; ++step)
      reinterpret_cast<Float4 *>(out)[step * kThreads + GLOBAL_ID] = 1;
  } else {
    out[BLOCK_ID * 64 + THREAD_ID] = 1; // store-drain
  }
}

int main() {
  auto *in = allocate<float>(), *out = allocate<float>();
  auto *indices = allocate<unsigned>(), *words = allocate<unsigned>();
  LAUNCH_BOTH(row_sums, kWorkgroups, in, out);
  LAUNCH_BOTH(chunk_sums, kWorkgroups, in, out);
  LAUNCH_BOTH(invert_bytes, kWorkgroups, allocate<uint8_t>(), allocate<uint8_t>(), 32 * kThreads);
  LAUNCH_BOTH(look_up, kWorkgroups, out);
  LAUNCH_BOTH(column_sums, 4, in, out);
  LAUNCH_BOTH(follow_chain, 32, indices, words);
  evaluate_all<false><<<1, kBlock>>>(out, 8 * kThreads, kBlock);
  evaluate_all<true><<<kWorkgroups, kBlock>>>(out, 8 * kThreads, kThreads);
  LAUNCH_BOTH(odd_and_even, 4, out, 32);
  LAUNCH_BOTH(first_wave_prepares, 4, out, 4);
  LAUNCH_BOTH(continued_fraction, kWorkgroups, out, 64);
  LAUNCH_BOTH(scan_rows, 4, allocate<int>());
  LAUNCH_BOTH(count_hits, kWorkgroups, words, 16);
  clear<false><<<16 * kThreads / 64, 64>>>(out);
  clear<true><<<kWorkgroups, kBlock>>>(out);
  CHECK(hipDeviceSynchronize());
}
