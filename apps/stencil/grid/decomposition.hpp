#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "apps/stencil/grid/box.hpp"

namespace stencil {

// Where a subdomain will live, and how much of the grid it should get.
struct Share {
  // From the slowest link down: NVLink domain, host, GPU or socket, locality domain.
  std::array<std::string, 4> path;
  double weight = 1;
};

// A box for each share, which together tile the grid; nothing if the grid is too small. Shares with
// a common path fill one box, and each level is cut with the least surface before the next is.
std::optional<std::vector<Box>> decompose(const Point& size, bool periodic,
                                          const std::vector<Share>& shares);

// One of `count` near-equal pieces of `box`, for a thread. Rows stay whole. It may be empty.
Box piece_of(const Box& box, int count, int which);

}  // namespace stencil
