// Kernels for comparisons of banks and caches. This is device code only.
#include "hipmin.h"

#define KERNEL extern "C" __global__ void

using Dwords2 = unsigned __attribute__((ext_vector_type(2)));
using Dwords3 = unsigned __attribute__((ext_vector_type(3)));
using Dwords4 = unsigned __attribute__((ext_vector_type(4)));

// Each of these runs one instruction. A lane takes part unless its entry in `offsets` is negative.
// That entry is its address in LDS, or its distance from the first page after `offsets`.
#define PROBE(name, Value, ...)                                                                    \
  KERNEL name(const int *offsets) {                                                                \
    const int offset = offsets[THREAD_ID];                                                         \
    [[maybe_unused]] const int *base = offsets + 1024;                                             \
    Value value{};                                                                                 \
    if (offset >= 0)                                                                               \
      asm volatile(__VA_ARGS__ "\n s_waitcnt 0" : "+v"(value) : "v"(offset), "s"(base));           \
  }

PROBE(ds_read_u8, unsigned, "ds_read_u8 %0, %1")
PROBE(ds_read_b32, unsigned, "ds_read_b32 %0, %1")
PROBE(ds_read2_b32, Dwords2, "ds_read2_b32 %0, %1 offset1:1")
PROBE(ds_read_b64, Dwords2, "ds_read_b64 %0, %1")
PROBE(ds_read_b96, Dwords3, "ds_read_b96 %0, %1")
PROBE(ds_read_b128, Dwords4, "ds_read_b128 %0, %1")
PROBE(ds_write_b32, unsigned, "ds_write_b32 %1, %0")
PROBE(ds_write_b64, Dwords2, "ds_write_b64 %1, %0")
PROBE(ds_write_b128, Dwords4, "ds_write_b128 %1, %0")
PROBE(ds_add_u32, unsigned, "ds_add_u32 %1, %0")
PROBE(global_load_dword, unsigned, "global_load_dword %0, %1, %2")
PROBE(global_load_dwordx3, Dwords3, "global_load_dwordx3 %0, %1, %2")
PROBE(global_load_dwordx4, Dwords4, "global_load_dwordx4 %0, %1, %2")
PROBE(global_store_dword, unsigned, "global_store_dword %1, %0, %2")
PROBE(global_atomic_add, unsigned, "global_atomic_add %1, %0, %2")

// One wave reads the first `data[0]` dwords of the page after `data`, four times over.
KERNEL reread(const unsigned *data) {
  const unsigned count = data[0];
  for (unsigned round = 0; round < 4; ++round) {
    _Pragma("nounroll") for (unsigned index = THREAD_ID; index < count; index += 64) {
      const unsigned value = data[1024 + index];
      asm volatile("" : : "v"(value) : "memory");
    }
  }
}

// A wave writes one dword of every lane's stack, and reads a different one for each lane.
KERNEL use_stack(unsigned *data) {
  volatile unsigned stack[64];
  stack[data[0]] = 1;
  data[THREAD_ID] = stack[THREAD_ID];
}

// The kernel of rocprof-compute's `vcopy` sample, whose counters on real GPUs are public.
KERNEL copy_doubles(const double *from, const double *, double *to, int count, int) {
  const int index = static_cast<int>(GLOBAL_ID);
  if (index < count)
    to[index] = from[index];
}
