#include "apps/stencil/exchange/subdomain.hpp"

#include <utility>

namespace stencil {
namespace {

constexpr std::int64_t page = 512;  // in doubles

// The order is [t][z][y][component][x], which suits both vectors and warps. A row's first owned
// cell starts a cache line, or half of one in Dslash's short rows. Its left ghosts end the row
// before.
struct Layout {
  View view;
  std::int64_t count = 0;

  Layout(const Problem& problem, const Box& box, int components) {
    const Box padded = grown(box, problem.layers(problem.halo_width));
    view.origin = padded.with(0, box.low[0], 0).low;
    view.component_stride = round_up(padded.extent(0), problem.is_heat() ? cache_line : 4);
    view.stride[0] = 1;
    view.stride[1] = view.component_stride * components;
    view.stride[2] = view.stride[1] * padded.extent(1);
    view.stride[3] = view.stride[2] * padded.extent(2);
    // Half a page more keeps stores to one field from looking like loads from the other.
    count = round_up(cache_line + view.stride[3] * padded.extent(3), page) + page / 2;
  }

  [[nodiscard]] View at(double* memory) const {
    View placed = view;
    placed.data = memory + cache_line;
    return placed;
  }
};

}  // namespace

std::size_t Subdomain::field_count(const Problem& problem, const Box& box) {
  return Layout(problem, box, problem.components()).count;
}

std::size_t Subdomain::memory_count(const Problem& problem, const Box& box) {
  return 2 * field_count(problem, box) +
         (problem.is_heat() ? 0 : Layout(problem, box, gauge_size).count);
}

Subdomain::Subdomain(const Problem& problem, const Box& box, double* memory)
    : problem_(problem), box_(box) {
  const Layout layout(problem, box, problem.components());
  fields_ = {memory, memory + layout.count};
  values_ = layout.at(fields_[0]);
  spare_ = layout.at(fields_[1]);
  if (!problem.is_heat()) {
    gauge_ = Layout(problem, box, gauge_size).at(memory + 2 * layout.count);
  }
}

std::vector<Phase> Subdomain::start() const {
  // Walls, and the lower spins of ghosts, keep these zeros for good.
  const Box padded = grown(box_, problem_.layers(problem_.halo_width));
  const Phase clear{ClearCells{padded, values_, problem_.components()},
                    ClearCells{padded, spare_, problem_.components()}};
  if (problem_.is_heat()) {
    return {clear, {HeatStart{box_, values_, problem_.size}}};
  }
  return {
      clear,
      {RandomSpinors{box_, values_, problem_.size}, RandomLinks{padded, gauge_, problem_.size}}};
}

Round Subdomain::next_round(int steps, bool fused) {
  Round round;
  for (const auto& [link, buffer] : outgoing_) {
    round.pack.push_back(pack(link.cells, dense_view(buffer, link.cells), link.axis, link.side));
  }
  for (const auto& [link, buffer] : incoming_) {
    round.unpack.emplace_back(CopyCells{link.ghosts, dense_view(buffer, link.ghosts), values_,
                                        problem_.halo_components()});
  }
  round.wrap = wrap();

  const int at_once = fused ? steps : 1;
  Box done = interior(at_once);
  if (!done.empty()) {
    round.interior.push_back(step(done, at_once));
  }
  // A step also updates the ghosts that the steps after it will read.
  for (int left = steps - at_once; left >= 0; --left) {
    const Box needed = intersection(grown(box_, problem_.layers(left)), problem_.grid());
    Phase& phase = round.rest.emplace_back();
    for (const Box& cells : shell(needed, std::exchange(done, Box{}))) {
      phase.push_back(step(cells, at_once));
    }
    std::swap(values_, spare_);
  }
  return round;
}

bool Subdomain::wraps(int axis) const {
  return problem_.periodic() && box_.extent(axis) == problem_.size[axis];
}

// The cells that can take `depth` steps before any halo arrives.
Box Subdomain::interior(int depth) const {
  Box inner = box_;
  for (int axis = 0; axis < problem_.dimensions(); ++axis) {
    const bool cut_ring = problem_.periodic() && !wraps(axis);
    // In x it stops at the edge of a cache line, so that no line is written in two passes.
    const int margin = axis == 0 ? cache_line : depth;
    if (cut_ring || box_.low[axis] > 0) {
      inner.low[axis] += margin;
    }
    if (cut_ring || box_.high[axis] < problem_.size[axis]) {
      inner.high[axis] -= depth;
      inner.high[axis] -= axis == 0 ? (inner.high[0] - box_.low[0]) % cache_line : 0;
    }
  }
  return inner;
}

Kernel Subdomain::pack(const Box& cells, const View& to, int axis, int side) const {
  if (problem_.is_heat()) {
    return CopyCells{cells, values_, to};
  }
  return ProjectSpinors{cells, values_, to, axis, side};
}

Kernel Subdomain::step(const Box& cells, int steps) const {
  if (problem_.is_heat()) {
    return HeatStep{cells, values_, spare_, problem_.size, steps};
  }
  return DslashStep{cells, values_, spare_, gauge_};
}

Phase Subdomain::wrap() const {
  Phase phase;
  for (int axis = 0; axis < axes; ++axis) {
    if (!wraps(axis)) {
      continue;
    }
    for (const int side : {-1, 1}) {
      Point shift{};
      shift[axis] = -side * problem_.size[axis];
      View ghosts = values_;
      ghosts.origin[axis] += shift[axis];
      phase.push_back(pack(shifted(beside(box_, axis, side), shift), ghosts, axis, side));
    }
  }
  return phase;
}

}  // namespace stencil
