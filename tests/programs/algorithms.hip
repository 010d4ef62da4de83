// Parallel algorithms: a histogram, a sort, and a scan whose workgroups wait for one another.
#include "support.h"

constexpr unsigned kBlock = 256, kBlocks = 12, kBins = 50;

__global__ void histogram(const uint64_t *keys, unsigned count, unsigned *totals) {
  __shared__ unsigned bins[kBins];
  if (THREAD_ID < kBins)
    bins[THREAD_ID] = 0;
  SYNC_THREADS();
  for (unsigned i = GLOBAL_ID; i < count; i += __builtin_amdgcn_grid_size_x())
    __atomic_fetch_add(&bins[keys[i] % kBins], 1, __ATOMIC_RELAXED);
  SYNC_THREADS();
  if (THREAD_ID < kBins)
    __atomic_fetch_add(&totals[THREAD_ID], bins[THREAD_ID], __ATOMIC_RELAXED);
}

// Sorts each workgroup's keys.
__global__ void bitonic_sort(const uint64_t *keys, uint64_t *sorted) {
  __shared__ uint64_t tile[kBlock];
  const unsigned own = THREAD_ID;
  tile[own] = keys[GLOBAL_ID];
  for (unsigned size = 2; size <= kBlock; size *= 2) {
    for (unsigned distance = size / 2; distance > 0; distance /= 2) {
      SYNC_THREADS();
      const unsigned other = own ^ distance;
      if (other > own && (tile[own] > tile[other]) == ((own & size) == 0)) {
        const uint64_t kept = tile[own];
        tile[own] = tile[other];
        tile[other] = kept;
      }
    }
  }
  SYNC_THREADS();
  sorted[GLOBAL_ID] = tile[own];
}

// Each workgroup draws a ticket, and waits for the running total of the one before. Entry 0 of
// `chain` is the next ticket, and the others are totals with bit 32 set once they are known.
__global__ void scan(const uint64_t *keys, unsigned *sums, uint64_t *chain) {
  __shared__ unsigned partial[kBlock], ticket, before;
  const unsigned own = THREAD_ID;
  if (own == 0)
    ticket = __atomic_fetch_add(chain, 1, __ATOMIC_RELAXED);
  SYNC_THREADS();
  unsigned sum = keys[ticket * kBlock + own];
  for (unsigned distance = 1; distance < kBlock; distance *= 2) {
    partial[own] = sum;
    SYNC_THREADS();
    sum += own >= distance ? partial[own - distance] : 0;
    SYNC_THREADS();
  }
  if (own == kBlock - 1) {
    uint64_t total = 0;
    while (ticket > 0 && total == 0)
      total = __atomic_load_n(&chain[ticket], __ATOMIC_ACQUIRE);
    before = total;
    __atomic_store_n(&chain[ticket + 1], uint64_t{1} << 32 | (before + sum), __ATOMIC_RELEASE);
  }
  SYNC_THREADS();
  sums[ticket * kBlock + own] = before + sum;
}

int main() {
  const Array<uint64_t> keys(size_t{kBlocks} * kBlock, scramble);

  const unsigned counted = keys.size() - 7;
  Array<unsigned> totals(kBins, zero);
  histogram<<<5, kBlock>>>(keys.device(), counted, totals.device());
  expect("histogram", totals, [&](size_t bin) {
    unsigned total = 0;
    for (size_t i = 0; i < counted; ++i)
      total += keys[i] % kBins == bin ? 1 : 0;
    return total;
  });

  Array<uint64_t> sorted(keys.size()), wanted(keys.size(), scramble);
  for (size_t block = 0; block < kBlocks; ++block) {
    qsort(&wanted[block * kBlock], kBlock, sizeof(uint64_t), [](const void *a, const void *b) {
      return *static_cast<const uint64_t *>(a) < *static_cast<const uint64_t *>(b) ? -1 : 1;
    });
  }
  bitonic_sort<<<kBlocks, kBlock>>>(keys.device(), sorted.device());
  expect("sort", sorted, [&](size_t i) { return wanted[i]; });

  Array<unsigned> sums(keys.size());
  const Array<uint64_t> chain(kBlocks + 1, zero);
  scan<<<kBlocks, kBlock>>>(keys.device(), sums.device(), chain.device());
  unsigned sum = 0;
  expect("scan", sums, [&](size_t i) { return sum += keys[i]; });
  return verdict("algorithms");
}
