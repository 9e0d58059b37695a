#include <stdexcept>

#include "apps/stencil/gpu/cuda.hpp"
#include "apps/stencil/gpu/device.hpp"

namespace stencil {
namespace {

constexpr const char* absent = "this build has no CUDA";

}  // namespace

VisibleGpus find_visible_gpus() {
  return {0, absent};
}

std::string why_unusable(int /*gpu*/) {
  return absent;
}

GpuFacts describe_gpu(int /*gpu*/) {
  throw std::runtime_error(absent);
}

void select_gpu(int /*gpu*/) {
  throw std::runtime_error(absent);
}

std::unique_ptr<Device> open_cuda_device() {
  throw std::runtime_error(absent);
}

}  // namespace stencil
