// Kernels whose operations and bytes can be worked out by hand. Most are launched ROUNDS times.
//
//     known_work ROUNDS
#include "support.h"

typedef float float2 __attribute__((ext_vector_type(2)));
typedef float float4 __attribute__((ext_vector_type(4)));
typedef _Float16 half4 __attribute__((ext_vector_type(4)));

constexpr unsigned kGroup = 256, kItems = 4 * kGroup, kLongest = 16384;

static __device__ unsigned item() {
  return __builtin_amdgcn_workgroup_id_x() * kGroup + __builtin_amdgcn_workitem_id_x();
}

// For each work-item, 2 operations and 24 bytes.
extern "C" __global__ void axpy(double a, const double *x, double *y) {
  y[item()] = __builtin_fma(a, x[item()], y[item()]);
}

// For each work-item and step, 2 operations. Only the argument tells its launches apart.
extern "C" __global__ void chain(float *values, float a, int steps) {
  float value = values[item()];
#pragma unroll 16
  for (int step = 0; step < steps; ++step)
    value = __builtin_fmaf(value, a, a);
  values[item()] = value;
}

// For each work-item and step, 4 operations in one instruction.
extern "C" __global__ void packed(float2 *values, int steps) {
  float2 value = values[item()];
#pragma unroll 16
  for (int step = 0; step < steps; ++step)
    asm volatile("v_pk_fma_f32 %0, %0, %0, %0" : "+v"(value));
  values[item()] = value;
}

// For each wave and step, 2 * 16 * 16 * 16 operations.
extern "C" __global__ void matrix(float4 *sums, half4 factor, int steps) {
  float4 sum = 0;
#pragma unroll 16
  for (int step = 0; step < steps; ++step)
    sum = __builtin_amdgcn_mfma_f32_16x16x16f16(factor, factor, sum, 0, 0, 0);
  sums[item()] = sum;
}

extern "C" __global__ void once(float *values) { values[item()] = 0; }

int main(int argc, char **argv) {
  const long rounds = argc > 1 ? strtol(argv[1], nullptr, 10) : 1;
  Array<double> x(kLongest, zero), y(kLongest, zero);
  Array<float> values(size_t{4} * kItems, zero);
  const unsigned groups = kItems / kGroup;
  once<<<groups, kGroup>>>(values.device());
  for (long round = 0; round < rounds; ++round) {
    axpy<<<kLongest / kGroup, kGroup>>>(2, x.device(), y.device());
    axpy<<<kLongest / 4 / kGroup, kGroup>>>(2, x.device(), y.device());
    chain<<<groups, kGroup>>>(values.device(), 0, 64);
    chain<<<groups, kGroup>>>(values.device(), 0, 1024);
    packed<<<groups, kGroup>>>(reinterpret_cast<float2 *>(values.device()), 64);
    matrix<<<groups, kGroup>>>(reinterpret_cast<float4 *>(values.device()), half4(0), 256);
  }
  values.fetch();
  return 0;
}
