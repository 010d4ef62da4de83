// Transforms a few signals with rocFFT, and compares them with the DFT's definition on the CPU.
// The argument is the length of a signal. rocFFT compiles its kernel for that length at run time.
#include "checks.h"

#include <complex>
#include <hip/hip_runtime.h>
#include <random>
#include <rocfft/rocfft.h>
#include <string>
#include <vector>

constexpr size_t kSignals = 8;
using Sample = std::complex<float>;

std::complex<double> fourier_coefficient(const Sample *signal, size_t length, size_t frequency) {
  std::complex<double> sum = 0;
  for (size_t time = 0; time < length; time++) {
    const double angle = -2 * M_PI * static_cast<double>(frequency * time) / length;
    sum += std::complex<double>(signal[time]) * std::polar(1.0, angle);
  }
  return sum;
}

int main(int count, char **arguments) {
  REQUIRE(count == 2);
  const size_t length = std::stoul(arguments[1]);
  std::vector<Sample> signals(kSignals * length);
  std::mt19937 engine(1);
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (Sample &sample : signals)
    sample = {uniform(engine), uniform(engine)};

  const size_t bytes = signals.size() * sizeof(Sample);
  void *buffer = nullptr;
  SUCCEEDS(hipMalloc(&buffer, bytes));
  SUCCEEDS(hipMemcpy(buffer, signals.data(), bytes, hipMemcpyHostToDevice));
  rocfft_plan plan = nullptr;
  SUCCEEDS(rocfft_setup());
  SUCCEEDS(rocfft_plan_create(&plan, rocfft_placement_inplace,
                              rocfft_transform_type_complex_forward, rocfft_precision_single, 1,
                              &length, kSignals, nullptr));
  SUCCEEDS(rocfft_execute(plan, &buffer, nullptr, nullptr));
  std::vector<Sample> spectra(signals.size());
  SUCCEEDS(hipMemcpy(spectra.data(), buffer, bytes, hipMemcpyDeviceToHost));
  SUCCEEDS(rocfft_plan_destroy(plan));
  SUCCEEDS(rocfft_cleanup());

  for (size_t start = 0; start < signals.size(); start += length) {
    for (size_t frequency = 0; frequency < length; frequency++) {
      const std::complex<double> computed = spectra[start + frequency];
      REQUIRE(std::abs(computed - fourier_coefficient(&signals[start], length, frequency)) < 1e-4);
    }
  }
}
