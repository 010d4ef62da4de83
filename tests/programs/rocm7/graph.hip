// Captures two kernels in a HIP graph, and launches the graph three times.
#include "checks.h"

#include <hip/hip_runtime.h>

constexpr unsigned kCount = 256;

__global__ void add_index(unsigned *values) { values[threadIdx.x] += threadIdx.x; }
__global__ void triple(unsigned *values) { values[threadIdx.x] *= 3; }

int main() {
  unsigned *values = nullptr;
  SUCCEEDS(hipHostMalloc(&values, kCount * sizeof(unsigned)));
  for (unsigned index = 0; index < kCount; index++)
    values[index] = 0;

  hipStream_t stream = nullptr;
  hipGraph_t graph = nullptr;
  hipGraphExec_t runnable = nullptr;
  SUCCEEDS(hipStreamCreate(&stream));
  SUCCEEDS(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  add_index<<<1, kCount, 0, stream>>>(values);
  triple<<<1, kCount, 0, stream>>>(values);
  SUCCEEDS(hipStreamEndCapture(stream, &graph));
  SUCCEEDS(hipGraphInstantiateWithFlags(&runnable, graph, 0));
  for (int launch = 0; launch < 3; launch++)
    SUCCEEDS(hipGraphLaunch(runnable, stream));
  SUCCEEDS(hipStreamSynchronize(stream));

  // The factor is 3, 12 and then 39 only if each kernel ran three times, in turn.
  for (unsigned index = 0; index < kCount; index++)
    REQUIRE(values[index] == 39 * index);
}
