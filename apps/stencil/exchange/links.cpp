#include "apps/stencil/exchange/links.hpp"

#include <algorithm>

namespace stencil {
namespace {

void add_links(const Problem& problem, const std::vector<Box>& boxes, int from, int to,
               std::vector<Link>& links) {
  const auto add = [&](const Box& wanted, int axis, int side, int wrap) {
    Point shift{};
    shift[axis] = wrap;
    const Box cells = intersection(shifted(wanted, shift), boxes[from]);
    if (!cells.empty()) {
      shift[axis] = -wrap;
      const auto count = static_cast<std::size_t>(cells.volume() * problem.halo_components());
      links.push_back({from, to, cells, shifted(cells, shift), axis, side, count});
    }
  };
  if (problem.halo_width > 1) {
    // Several steps reach round edges and corners, and past a neighbour thinner than the halo.
    add(grown(boxes[to], problem.layers(problem.halo_width)), 0, 0, 0);
    return;
  }
  for (int axis = 0; axis < problem.dimensions(); ++axis) {
    for (const int side : {-1, 1}) {
      const Box face = beside(boxes[to], axis, side);
      const bool wraps = problem.periodic() && intersection(face, problem.grid()).empty();
      add(face, axis, side, wraps ? -side * problem.size[axis] : 0);
    }
  }
}

}  // namespace

std::vector<Link> find_links(const Problem& problem, const std::vector<Box>& boxes,
                             const std::vector<int>& mine) {
  std::vector<Link> links;
  const int count = static_cast<int>(boxes.size());
  for (int to = 0; to < count; ++to) {
    const bool receives = std::ranges::find(mine, to) != mine.end();
    const int senders = receives ? count : static_cast<int>(mine.size());
    for (int i = 0; i < senders; ++i) {
      if (const int from = receives ? i : mine[i]; from != to) {
        add_links(problem, boxes, from, to, links);
      }
    }
  }
  return links;
}

}  // namespace stencil
