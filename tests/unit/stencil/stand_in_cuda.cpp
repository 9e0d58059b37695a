// Takes the place of gpu/cuda.cpp, so that launch tests can run the whole program's GPU path over
// real MPI. Its GPUs are those that CUDA_VISIBLE_DEVICES names, and STAND_IN_FAULT breaks them:
// from the start if it is "old", else once they are opened.
#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <string_view>

#include "apps/stencil/gpu/cuda.hpp"
#include "tests/unit/stencil/host_device.hpp"

namespace stencil {

VisibleGpus find_visible_gpus() {
  const char* const list = std::getenv("CUDA_VISIBLE_DEVICES");
  if (list == nullptr || *list == '\0') {
    return {0, "none is named"};
  }
  return {1 + static_cast<int>(std::ranges::count(std::string_view(list), ',')), ""};
}

std::string why_unusable(int gpu) {
  select_gpu(gpu);
  const char* const fault = std::getenv("STAND_IN_FAULT");
  return fault != nullptr && std::string_view(fault) == "old" ? "it is too old" : "";
}

GpuFacts describe_gpu(int gpu) {
  select_gpu(gpu);
  return {.model = "stand-in", .memory_bytes = 64 << 20, .free_bytes = 64 << 20};
}

void select_gpu(int gpu) {
  if (gpu >= find_visible_gpus().count) {
    throw std::runtime_error("no such stand-in GPU");
  }
}

std::unique_ptr<Device> open_cuda_device() {
  if (std::getenv("STAND_IN_FAULT") != nullptr) {
    throw std::runtime_error("the stand-in GPU is broken");
  }
  return std::make_unique<HostDevice>(1);
}

}  // namespace stencil
