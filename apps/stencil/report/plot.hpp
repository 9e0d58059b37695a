#pragma once

#include <string>
#include <vector>

#include "apps/stencil/report/comparison.hpp"

namespace stencil {

// An SVG picture of every run's speed, relative to the median unbound run of its case.
std::string plot_of(const std::vector<Case>& cases);

}  // namespace stencil
