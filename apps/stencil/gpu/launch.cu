#include "apps/stencil/gpu/launch.hpp"
#include "apps/stencil/gpu/threads.hpp"

namespace stencil {
namespace {

template <typename Work>
__global__ void __launch_bounds__(block_threads<Work>)
    run_threads(const Work work, const LaunchShape shape) {
  run_thread(work, shape, blockIdx.x, threadIdx.x, threadIdx.y);
}

struct Launcher {
  cudaStream_t stream;

  // All blocks lie along the grid's x, since its other axes end at 65,535.
  template <typename Work>
  cudaError_t operator()(const Work& work) const {
    const LaunchShape shape = shape_for(work);
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(shape.block_count());
    config.blockDim = dim3(shape.width, shape.height);
    config.stream = stream;
    return cudaLaunchKernelEx(&config, run_threads<Work>, work, shape);
  }
};

}  // namespace

cudaError_t launch_kernel(cudaStream_t stream, const Kernel& kernel) {
  return std::visit(Launcher{stream}, kernel);
}

cudaError_t load_a_kernel() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, run_threads<ClearCells>);
}

}  // namespace stencil
