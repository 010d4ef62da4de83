// y = a * x + y, over a length that does not fill the last workgroup.
#include "support.h"

__global__ void saxpy(float a, const float *x, float *y, unsigned count) {
  const unsigned i = GLOBAL_ID;
  if (i < count)
    y[i] = a * x[i] + y[i];
}

int main() {
  const unsigned count = 65000, block = 256;
  Array<float> x(count, [](size_t i) { return i % 1000; });
  Array<float> y(count, [](size_t i) { return i % 7; });
  saxpy<<<(count + block - 1) / block, block>>>(2.5F, x.device(), y.device(), count);
  expect("saxpy", y, [&](size_t i) { return 2.5F * x[i] + static_cast<float>(i % 7); });
  return verdict("elementwise");
}
