#pragma once

#include "apps/stencil/cli/options.hpp"

namespace stencil {

// Launches this program in each mode, prints the comparison and draws the plot. Uses no MPI itself.
// Throws Refusal if a run is refused, and std::runtime_error if one fails or the results differ.
void compare(const CompareOptions& options);

}  // namespace stencil
