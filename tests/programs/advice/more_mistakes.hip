// A second kernel for each kind of advice, of another shape than that in mistakes.hip.
#include "common.h"

// Conflicts in stores, which no wait is for.
MISTAKE transpose_tiles(float *out, unsigned rounds) {
  __shared__ float tile[32][32 + kRepaired];
  const unsigned x = THREAD_ID % 32, y = THREAD_ID / 32;
  float value = THREAD_ID;
#pragma nounroll
  for (unsigned round = 0; round < rounds; ++round) {
    for (unsigned row = y; row < 32; row += 8)
      tile[x][row] = value + row; // bank-conflict
    SYNC_THREADS();
    value = tile[y + round % 4 * 8][x];
    SYNC_THREADS();
  }
  out[GLOBAL_ID] = value;
}

// Scattered stores, with no loop.
MISTAKE set_field(float *out) {
  constexpr unsigned fields = 40, records = 4 * kThreads;
  const unsigned own = GLOBAL_ID;
  out[kRepaired ? 3 * records + own : own * fields + 3] = own; // uncoalesced
}

// One 16-bit element for each work-item, with no loop.
MISTAKE double_halves(const uint16_t *in, uint16_t *out) {
  if constexpr (kRepaired)
    reinterpret_cast<Word4 *>(out)[GLOBAL_ID] =
        reinterpret_cast<const Word4 *>(in)[GLOBAL_ID] << 1 & 0xfffefffe;
  else
    out[GLOBAL_ID] = in[GLOBAL_ID] << 1; // narrow-access
}

// Spills, under a limit on registers that is too tight.
template <int kValues> __device__ inline float mix_values(float seed, unsigned passes) {
  float values[kValues], sum = 0;
#pragma unroll
  for (int index = 0; index < kValues; ++index)
    values[index] = seed + index;
#pragma nounroll
  for (unsigned pass = 0; pass < passes; ++pass) {
#pragma unroll
    for (int index = 0; index < kValues; ++index)
      values[index] = values[index] * 0.5F + values[(index + 1) % kValues];
  }
#pragma unroll
  for (int index = 0; index < kValues; ++index)
    sum += values[index];
  return sum;
}

template <bool kRepaired>
__global__ __attribute__((amdgpu_flat_work_group_size(1, 256),
                          amdgpu_waves_per_eu(kRepaired ? 2 : 8))) void
mix(float *out, unsigned passes) {
  out[GLOBAL_ID] = mix_values<88>(GLOBAL_ID, passes);
}

// Stores between the loads keep the compiler from batching them, in code without a loop.
MISTAKE scale_rows(const float *in, float *out) {
  constexpr unsigned rows = 12;
  float values[rows];
  if constexpr (kRepaired) {
    for (unsigned row = 0; row < rows; ++row)
      values[row] = in[row * 1024 + GLOBAL_ID];
  }
#pragma unroll
  for (unsigned row = 0; row < rows; ++row)
    out[row * 1024 + GLOBAL_ID] =
        2 * (kRepaired ? values[row] : in[row * 1024 + GLOBAL_ID]); // load-used-early
}

// Registers, and not LDS, keep other waves out.
MISTAKE sum_with_registers(const float *in, float *out) {
  if constexpr (!kRepaired)
    asm volatile("" ::: "v255", "a200");
  float sum = 0;
#pragma nounroll
  for (unsigned step = 0; step < 8; ++step)
    sum = polynomial<4>(sum, in[step * 1024 + GLOBAL_ID % 1024]); // low-occupancy
  out[GLOBAL_ID] = sum;
}

// Two waves read a whole array.
MISTAKE partial_sums(const Float4 *in, float *out, unsigned count, unsigned threads) {
  Float4 sum = 0;
  for (unsigned index = GLOBAL_ID; index < count; index += threads)
    sum += in[index];
  out[GLOBAL_ID] = sum.x + sum.y + sum.z + sum.w;
}

// One lane in eight has far more passes to make than the others.
MISTAKE ragged_loop(float *out, unsigned passes) {
  const bool is_long = kRepaired ? BLOCK_ID < 4 : THREAD_ID % 8 == 0;
  const unsigned own_passes = is_long ? passes : 2;
  float value = GLOBAL_ID;
#pragma nounroll
  for (unsigned pass = 0; pass < own_passes; ++pass)
    value = polynomial<12>(value, 0.5F); // divergence
  out[GLOBAL_ID] = value;
}

// The first thread adds up what the workgroup has put in LDS.
MISTAKE normalize(float *out, unsigned count) {
  __shared__ float values[kBlock];
  const float own = THREAD_ID;
  values[THREAD_ID] = own;
  SYNC_THREADS();
  if constexpr (kRepaired) {
    for (unsigned half = count / 2; half > 0; half /= 2) {
      if (THREAD_ID < half)
        values[THREAD_ID] += values[THREAD_ID + half];
      SYNC_THREADS();
    }
  } else {
    if (THREAD_ID == 0) {
#pragma nounroll
      for (unsigned index = 1; index < count; ++index)
        values[0] += values[index];
    }
    SYNC_THREADS(); // barrier-imbalance
  }
  out[GLOBAL_ID] = own * values[0];
}

// Integer division by a number that the compiler does not know.
MISTAKE digit_sums(unsigned *out, unsigned base) {
  const unsigned divisor = kRepaired ? 16 : base;
  unsigned sum = 0;
#pragma nounroll
  for (unsigned step = 0; step < 64; ++step)
    sum += (GLOBAL_ID * 977 + sum) / divisor; // slow-math
  out[GLOBAL_ID] = sum;
}

// Each product's result is read at once.
MISTAKE read_products(float *out, unsigned passes) {
  const float own = THREAD_ID;
  const Float16 zero = 0;
  Float16 product = zero;
  float sum = 0;
#pragma nounroll
  for (unsigned pass = 0; pass < passes; ++pass) {
    const Half4 operand = static_cast<_Float16>(own + pass);
    product =
        __builtin_amdgcn_mfma_f32_32x32x8f16(operand, operand, kRepaired ? product : zero, 0, 0, 0);
    if constexpr (!kRepaired)
      sum += product[0]; // hazard-nops
  }
  out[GLOBAL_ID] = kRepaired ? product[0] : sum;
}

// Every wave adds to one counter, and waits for the old value.
MISTAKE take_tickets(unsigned *counter, unsigned *out, unsigned count) {
  unsigned sum = 0;
  if constexpr (kRepaired) {
    const unsigned first = __atomic_fetch_add(counter, count, __ATOMIC_RELAXED);
    sum = first * count + count * (count - 1) / 2;
  } else {
    for (unsigned step = 0; step < count; ++step)
      sum += __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED); // atomic-contention
  }
  out[GLOBAL_ID] = sum;
}

// A volatile pointer makes a wave wait for each store.
MISTAKE write_steps(float *out, unsigned steps) {
  float value = THREAD_ID;
#pragma nounroll
  for (unsigned step = 0; step < steps; ++step) {
    value = polynomial<8>(value, 0.5F);
    if constexpr (kRepaired)
      out[step * 1024 + GLOBAL_ID] = value;
    else
      *static_cast<volatile float *>(&out[step * 1024 + GLOBAL_ID]) = value; // store-drain
  }
}

// The first kernel waits for the translation of each page that it touches. A repair that ran
// second would be credited with that time.
KERNEL warm_up(float *out) { out[GLOBAL_ID] = 0; }

int main() {
  auto *in = allocate<float>(), *out = allocate<float>();
  auto *words = allocate<unsigned>();
  auto *halves = allocate<uint16_t>(), *doubled = allocate<uint16_t>();
  warm_up<<<kWorkgroups, kBlock>>>(out);
  LAUNCH_BOTH(transpose_tiles, kWorkgroups, out, 8);
  LAUNCH_BOTH(set_field, 4 * kWorkgroups, out);
  double_halves<false><<<16 * kWorkgroups, kBlock>>>(halves, doubled);
  double_halves<true><<<2 * kWorkgroups, kBlock>>>(halves, doubled);
  LAUNCH_BOTH(mix, 8, out, 8);
  LAUNCH_BOTH(scale_rows, 4, in, out);
  LAUNCH_BOTH(sum_with_registers, 32, in, out);
  partial_sums<false><<<2, 64>>>(allocate<Float4>(), out, 2 * kThreads, 128);
  partial_sums<true><<<kWorkgroups, kBlock>>>(allocate<Float4>(), out, 2 * kThreads, kThreads);
  LAUNCH_BOTH(ragged_loop, 2 * kWorkgroups, out, 64);
  LAUNCH_BOTH(normalize, kWorkgroups, out, kBlock);
  LAUNCH_BOTH(digit_sums, kWorkgroups, words, 16);
  LAUNCH_BOTH(read_products, 4, out, 64);
  LAUNCH_BOTH(take_tickets, kWorkgroups, allocate<unsigned>(), words, 16);
  LAUNCH_BOTH(write_steps, 4, out, 32);
  CHECK(hipDeviceSynchronize());
}
