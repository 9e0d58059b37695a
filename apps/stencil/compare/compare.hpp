#pragma once

#include <array>
#include <string>
#include <vector>

#include "apps/stencil/job/run_options.hpp"
#include "apps/stencil/report/comparison.hpp"

namespace stencil {

struct CompareOptions {
  std::vector<Problem> problems;
  Settings settings;
  int ranks = 1;
  int repeats = 5;
  std::array<std::string, modes.size()> launchers;  // shell words; empty for the default
  std::string plot;
};

// Launches this program in each mode, prints the comparison and draws the plot. Uses no MPI itself.
// Throws Refusal if a run is refused, and std::runtime_error if one fails or the results differ.
void compare(const CompareOptions& options);

}  // namespace stencil
