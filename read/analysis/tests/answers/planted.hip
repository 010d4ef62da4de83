// Kernels whose answers are known. The tests find lines by the comments at their ends.

#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size(256, 256))) void
#define THREAD __builtin_amdgcn_workitem_id_x()

#ifndef EXTRA_STEPS
#define EXTRA_STEPS 0
#endif

KERNEL nested(float *data, unsigned passes) {
  float sum = data[THREAD];
#pragma nounroll
  for (unsigned outer = 0; outer < passes; outer++) {
#pragma nounroll
    for (unsigned inner = 0; inner < 7; inner++) { // inner
      sum = sum * 0.5F + static_cast<float>(inner);
#pragma unroll
      for (int step = 0; step < EXTRA_STEPS; step++) {
        sum = sum * sum - 0.25F; // slowdown
      }
    }
    sum = sum * 3.0F - static_cast<float>(outer);
  }
  data[THREAD] = sum;
}

KERNEL slow_load(float *data, unsigned passes) {
  __attribute__((shared)) float near[256];
  near[THREAD] = 1;
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  float sum = 0;
#pragma nounroll
  for (unsigned pass = 0; pass < passes; pass++) {
    const float far = data[(pass * 256) + THREAD]; // slow
    const float close = near[(THREAD + pass) % 256];
    sum += far * close;
  }
  data[THREAD] = sum;
}

KERNEL straggler(float *data, unsigned passes) {
  float sum = data[THREAD];
  // Workgroups that left their barriers in the same cycle could not be told apart.
  const unsigned own = THREAD / 64 == 2 ? (passes * 50) + __builtin_amdgcn_workgroup_id_x() : 1;
#pragma nounroll
  for (unsigned pass = 0; pass < own; pass++) {
    sum = sum * 0.5F + 1;
  }
  data[THREAD] = sum;
  __builtin_amdgcn_s_barrier();
  data[THREAD + 256] = sum;
}

__attribute__((device, noinline)) float helper(float value) { return (value * value) + 1; }

KERNEL calls_once(float *data, unsigned /*passes*/) { data[THREAD] = helper(data[THREAD]); }

KERNEL calls_often(float *data, unsigned passes) {
  float sum = data[THREAD];
#pragma nounroll
  for (unsigned pass = 0; pass < passes; pass++) {
    sum = helper(sum);
  }
  data[THREAD] = sum;
}

KERNEL labelled(float * /*data*/, unsigned passes) {
  asm volatile("label_LoopBeginL: s_nop 7\n"
               "s_sub_u32 %0, %0, 1\n"
               "s_cmp_lg_u32 %0, 0\n"
               "s_cbranch_scc1 label_LoopBeginL\n"
               "label_LoopEndL:"
               : "+s"(passes)
               :
               : "scc");
}

KERNEL indexed_array(float *data, unsigned passes) {
  float own[256];
#pragma nounroll
  for (unsigned pass = 0; pass < passes; pass++) {
    own[pass % 256] = static_cast<float>(pass);
  }
  float sum = 0;
#pragma nounroll
  for (unsigned pass = 0; pass < passes; pass++) {
    sum += own[(pass * THREAD) % passes % 256];
  }
  data[THREAD] = sum;
}
