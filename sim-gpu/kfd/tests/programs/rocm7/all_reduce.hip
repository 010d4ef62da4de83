// Sums a buffer over two GPUs with RCCL, which finds them through rocm-smi.
#include <hip/hip_runtime.h>
#include <rccl/rccl.h>

constexpr int kGpus = 2;
constexpr int kCount = 64;

int main() {
  ncclComm_t communicators[kGpus];
  if (ncclCommInitAll(communicators, kGpus, nullptr) != ncclSuccess)
    return 2;
  int *buffers[kGpus];
  for (int gpu = 0; gpu < kGpus; gpu++) {
    if (hipSetDevice(gpu) != hipSuccess ||
        hipMalloc(&buffers[gpu], kCount * sizeof(int)) != hipSuccess ||
        hipMemsetD32(buffers[gpu], 10 + gpu, kCount) != hipSuccess)
      return 3;
  }
  ncclGroupStart();
  for (int gpu = 0; gpu < kGpus; gpu++)
    ncclAllReduce(buffers[gpu], buffers[gpu], kCount, ncclInt, ncclSum, communicators[gpu],
                  nullptr);
  if (ncclGroupEnd() != ncclSuccess)
    return 4;
  for (int gpu = 0; gpu < kGpus; gpu++) {
    int sums[kCount] = {};
    if (hipSetDevice(gpu) != hipSuccess ||
        hipMemcpy(sums, buffers[gpu], sizeof sums, hipMemcpyDeviceToHost) != hipSuccess)
      return 5;
    for (const int sum : sums)
      if (sum != 21)
        return 1;
  }
  for (ncclComm_t communicator : communicators)
    ncclCommDestroy(communicator);
}
