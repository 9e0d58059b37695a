#pragma once

#include <cstddef>
#include <vector>

#include "apps/stencil/operators/problem.hpp"

namespace stencil {

// One message of a halo exchange: cells that subdomain `from` owns and `to` needs.
struct Link {
  int from = 0;
  int to = 0;
  Box cells;     // as the sender sees them
  Box ghosts;    // as the receiver does: the same, unless the link wraps around the grid
  int axis = 0;  // with `side`, the receiver's face; only where the halo is one cell wide
  int side = 0;
  std::size_t count = 0;  // doubles
};

// The links into and out of the subdomains `mine`, which ascend. All ranks list links in one order,
// so the messages between two of them match without tags.
std::vector<Link> find_links(const Problem& problem, const std::vector<Box>& boxes,
                             const std::vector<int>& mine);

}  // namespace stencil
