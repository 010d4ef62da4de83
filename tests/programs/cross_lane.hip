// Shuffles, votes and DPP, with all lanes active and with only some.
#include "support.h"

#include <initializer_list>

constexpr unsigned kWave = 64, kIdle = 0xdeadbeef;

BOTH unsigned value_of(unsigned lane) { return static_cast<unsigned>(scramble(lane)); }

template <class Function>
__global__ void exchange(Function function, uint64_t active, unsigned *out) {
  const unsigned lane = THREAD_ID;
  unsigned result = kIdle;
  if (active >> lane & 1)
    result = function(lane, value_of(lane));
  out[lane] = result;
}

// The wave as the CPU sees it.
struct Wave {
  uint64_t active;

  bool has(unsigned lane) const { return lane < kWave && (active >> lane & 1) != 0; }
  // What `lane` holds if it takes part, and `otherwise` if not.
  unsigned at(unsigned lane, unsigned otherwise = 0) const {
    return has(lane) ? value_of(lane) : otherwise;
  }
  template <class Term> unsigned sum(unsigned below, Term term) const {
    unsigned sum = 0;
    for (unsigned lane = 0; lane < below; ++lane)
      sum += has(lane) ? term(value_of(lane)) : 0;
    return sum;
  }
};

template <class OnGpu, class OnCpu> void check(const char *what, OnGpu on_gpu, OnCpu on_cpu) {
  for (const Wave wave : {Wave{~uint64_t{0}}, Wave{0xf7bd0ffe7fff6bd8}}) {
    Array<unsigned> out(kWave);
    exchange<<<1, kWave>>>(on_gpu, wave.active, out.device());
    expect(what, out, [&](unsigned lane) { return wave.has(lane) ? on_cpu(wave, lane) : kIdle; });
  }
}

#define LANES(on_gpu, ...)                                                                         \
  check(                                                                                           \
      #on_gpu, [] __device__(unsigned lane, unsigned value) -> unsigned { return on_gpu; },        \
      [](Wave wave, unsigned lane) -> unsigned { return __VA_ARGS__; })

// `source` is the lane that is read, or kWave for none. Such a lane keeps 7, or adds zero.
#define DPP(control, source)                                                                       \
  LANES(__builtin_amdgcn_update_dpp(7U, value, control, 15, 15, false), wave.at(source, 7));       \
  LANES(value + __builtin_amdgcn_update_dpp(0U, value, control, 15, 15, true),                     \
        wave.at(lane) + wave.at(source))

__device__ unsigned count_below(uint64_t lanes) {
  return __builtin_amdgcn_mbcnt_hi(lanes >> 32, __builtin_amdgcn_mbcnt_lo(lanes, 0));
}

static unsigned is_odd(unsigned value) { return value % 2; }

int main() {
  LANES(__builtin_amdgcn_ds_bpermute(value * 4, value), wave.at(value_of(lane) % kWave));
  LANES(__builtin_amdgcn_ds_permute(lane * 4 + 20, value), wave.at((lane - 5) % kWave));
  LANES(__builtin_amdgcn_ds_swizzle(value, 0x801b), wave.at(lane ^ 3));
  LANES(__builtin_amdgcn_ds_swizzle(value, 0x1d | 4 << 5 | 16 << 10),
        wave.at(((lane & ~2U) | 4) ^ 16));
  LANES(__builtin_amdgcn_readfirstlane(value), value_of(__builtin_ctzll(wave.active)));
  LANES(__builtin_amdgcn_readlane(value, 37), wave.at(37));
  LANES(__builtin_popcountll(__builtin_amdgcn_ballot_w64(value % 2)), wave.sum(kWave, is_odd));
  LANES(count_below(__builtin_amdgcn_ballot_w64(value % 2)), wave.sum(lane, is_odd));

  DPP(0x4e, lane ^ 2);
  DPP(0x103, lane % 16 < 13 ? lane + 3 : kWave);
  DPP(0x112, lane % 16 >= 2 ? lane - 2 : kWave);
  DPP(0x125, lane / 16 * 16 + (lane - 5) % 16);
  DPP(0x130, lane + 1);
  DPP(0x134, (lane + 1) % kWave);
  DPP(0x138, lane - 1);
  DPP(0x13c, (lane - 1) % kWave);
  DPP(0x140, lane / 16 * 16 + 15 - lane % 16);
  DPP(0x141, lane / 8 * 8 + 7 - lane % 8);
  DPP(0x159, lane / 16 * 16 + 9);
  LANES(__builtin_amdgcn_update_dpp(7U, value, 0x142, 10, 15, false),
        lane & 16 ? wave.at(lane / 16 * 16 - 1, 7) : 7);
  LANES(__builtin_amdgcn_update_dpp(7U, value, 0x143, 12, 5, false),
        lane >= 32 && !(lane & 4) ? wave.at(31, 7) : 7);
  return verdict("cross_lane");
}
