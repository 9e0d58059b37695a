// Checks the stencil's CUDA path on one GPU. Exits 0 if the results are right, 1 if they are not or
// CUDA fails, and 77 if there is no usable GPU. Speed is reported, and does not change the status.
#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>

#include "apps/stencil/gpu/cuda.hpp"
#include "apps/stencil/selftest/self_test.hpp"

namespace stencil {
namespace {

void report_bandwidth(std::size_t free_bytes) {
  constexpr double target = 0.85;
  // Far larger than any GPU's cache, but within half of the free memory.
  const int edge = std::min(640, static_cast<int>(std::cbrt(free_bytes / 32)) / 64 * 64);
  for (const int subdomains : {1, 2, 4}) {
    const Bandwidth rate = measure_bandwidth(*open_cuda_device(), edge, subdomains);
    const double fraction = rate.stencil / rate.copy;
    std::cout << std::fixed << std::setprecision(0) << "heat " << edge << "^3, subdomains "
              << subdomains << ": " << rate.stencil / 1e9 << " GB/s, copy " << rate.copy / 1e9
              << " GB/s, fraction " << std::setprecision(2) << fraction
              << (fraction < target ? ", below the target of " : ", meets the target of ") << target
              << '\n';
  }
}

int run() {
  const VisibleGpus gpus = find_visible_gpus();
  if (const std::string why = gpus.count == 0 ? gpus.why_none : why_unusable(0); !why.empty()) {
    std::cout << "skipped: " << why << '\n';
    return 77;
  }
  const GpuFacts gpu = describe_gpu(0);
  std::cout << gpu.model << ", CUDA " << gpu.cuda_runtime_version << '\n';
  if (!check_results(*open_cuda_device(), std::cout)) {
    return 1;
  }
  report_bandwidth(gpu.free_bytes);
  return 0;
}

}  // namespace
}  // namespace stencil

int main() {
  try {
    return stencil::run();
  } catch (const std::exception& error) {
    std::cerr << "rankbind-stencil-selftest: " << error.what() << '\n';
    return 1;
  }
}
