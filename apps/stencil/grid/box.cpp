#include "apps/stencil/grid/box.hpp"

#include <algorithm>

namespace stencil {

Box intersection(const Box& a, const Box& b) {
  Box both;
  for (int axis = 0; axis < axes; ++axis) {
    both.low[axis] = std::max(a.low[axis], b.low[axis]);
    both.high[axis] = std::min(a.high[axis], b.high[axis]);
  }
  return both;
}

Box grown(const Box& box, const Point& layers) {
  Box larger = box;
  for (int axis = 0; axis < axes; ++axis) {
    larger.low[axis] -= layers[axis];
    larger.high[axis] += layers[axis];
  }
  return larger;
}

Box shifted(const Box& box, const Point& shift) {
  Box moved = box;
  for (int axis = 0; axis < axes; ++axis) {
    moved.low[axis] += shift[axis];
    moved.high[axis] += shift[axis];
  }
  return moved;
}

Box beside(const Box& box, int axis, int side) {
  const int layer = side < 0 ? box.low[axis] - 1 : box.high[axis];
  return box.with(axis, layer, layer + 1);
}

std::vector<Box> shell(const Box& outer, const Box& inner) {
  if (inner.empty()) {
    return {outer};
  }
  // Slow axes are peeled first, which leaves most of the cells in long rows.
  std::vector<Box> pieces;
  Box rest = outer;
  for (int axis = axes - 1; axis >= 0; --axis) {
    for (const Box& piece : {rest.with(axis, rest.low[axis], inner.low[axis]),
                             rest.with(axis, inner.high[axis], rest.high[axis])}) {
      if (!piece.empty()) {
        pieces.push_back(piece);
      }
    }
    rest = rest.with(axis, inner.low[axis], inner.high[axis]);
  }
  return pieces;
}

View dense_view(double* data, const Box& box) {
  const std::int64_t row = box.extent(0);
  const std::int64_t plane = row * box.extent(1);
  return {data, box.low, {1, row, plane, plane * box.extent(2)}, box.volume()};
}

}  // namespace stencil
