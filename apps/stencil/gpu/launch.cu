#include "apps/stencil/gpu/launch.hpp"

namespace stencil {
namespace {

template <typename Work>
__global__ void __launch_bounds__(block_threads<Work>)
    run_threads(const Work work, const LaunchShape shape) {
  run_thread(work, shape, blockIdx.x, threadIdx.x, threadIdx.y);
}

struct Launcher {
  cudaStream_t stream;

  template <typename Work>
  void operator()(const Work& work) const {
    const LaunchShape shape = shape_for(work);
    run_threads<<<shape.block_count(), dim3(shape.width, shape.height), 0, stream>>>(work, shape);
  }
};

}  // namespace

void launch_with_cuda(void* stream, const Kernel& kernel) {
  std::visit(Launcher{static_cast<cudaStream_t>(stream)}, kernel);
}

}  // namespace stencil
