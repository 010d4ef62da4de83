// Builds an OpenCL kernel that sums through local memory, and compares its sums with the CPU's.
#include "checks.h"

#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <numeric>
#include <vector>

constexpr size_t kGroups = 8;
constexpr size_t kGroupSize = 256;

const char *const kSource = R"(
kernel void sum_groups(global const int *values, global int *sums) {
  local int partial[256];
  const size_t item = get_local_id(0);
  partial[item] = values[get_global_id(0)];
  for (size_t stride = get_local_size(0) / 2; stride > 0; stride /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < stride)
      partial[item] += partial[item + stride];
  }
  if (item == 0)
    sums[get_group_id(0)] = partial[0];
})";

int main() {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  SUCCEEDS(clGetPlatformIDs(1, &platform, nullptr));
  SUCCEEDS(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, nullptr));
  // A call that fails to make an object gives null, which the next checked call refuses.
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
  const char *source = kSource;
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  SUCCEEDS(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
  cl_kernel kernel = clCreateKernel(program, "sum_groups", nullptr);

  std::vector<int> values(kGroups * kGroupSize);
  std::iota(values.begin(), values.end(), 1);
  std::vector<int> sums(kGroups);
  const size_t count = values.size();
  const size_t sum_bytes = sums.size() * sizeof(int);
  cl_mem input =
      clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, count * sizeof(int), values.data(), nullptr);
  cl_mem output = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sum_bytes, nullptr, nullptr);
  SUCCEEDS(clSetKernelArg(kernel, 0, sizeof(cl_mem), static_cast<void *>(&input)));
  SUCCEEDS(clSetKernelArg(kernel, 1, sizeof(cl_mem), static_cast<void *>(&output)));
  SUCCEEDS(
      clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &count, &kGroupSize, 0, nullptr, nullptr));
  SUCCEEDS(
      clEnqueueReadBuffer(queue, output, CL_TRUE, 0, sum_bytes, sums.data(), 0, nullptr, nullptr));

  for (size_t group = 0; group < kGroups; group++) {
    const int *first = &values[group * kGroupSize];
    REQUIRE(sums[group] == std::accumulate(first, first + kGroupSize, 0));
  }
}
