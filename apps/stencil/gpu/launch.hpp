// The calls that only nvcc can compile. Both act on the current GPU.
#pragma once

#include <cuda_runtime_api.h>

#include "apps/stencil/operators/kernel.hpp"

namespace stencil {

cudaError_t launch_kernel(cudaStream_t stream, const Kernel& kernel);

// Fails if the program holds no code for this GPU.
cudaError_t load_a_kernel();

}  // namespace stencil
