// Which cells each GPU thread takes. It is plain arithmetic, so that tests can run it on the host.
#pragma once

#include <algorithm>
#include <type_traits>

#include "apps/stencil/operators/kernel.hpp"

namespace stencil {

// Cells along z for one thread. The heat stencil reuses what it has loaded for the cell below.
template <typename Work>
constexpr int thread_depth = std::is_same_v<Work, HeatStep> ? 4 : 1;

// A Dslash thread needs so many registers that smaller blocks fill a multiprocessor better.
template <typename Work>
constexpr int block_threads = std::is_same_v<Work, DslashStep> ? 128 : 256;

// A block is `width` by `height` threads. Blocks are numbered along x, then y, z and t, so those
// that run together share cache lines.
struct LaunchShape {
  unsigned width = 1;
  unsigned height = 1;
  std::array<unsigned, axes> blocks{};

  [[nodiscard]] unsigned block_count() const {
    return blocks[0] * blocks[1] * blocks[2] * blocks[3];
  }
};

template <typename Work>
LaunchShape shape_for(const Work& work) {
  const auto covering = [&](int axis, unsigned each) {
    return (work.box.extent(axis) + each - 1) / each;
  };
  LaunchShape shape;
  while (static_cast<int>(shape.width) < std::min(work.box.extent(0), 64)) {
    shape.width *= 2;
  }
  shape.height = block_threads<Work> / shape.width;
  shape.blocks = {covering(0, shape.width), covering(1, shape.height),
                  covering(2, thread_depth<Work>), covering(3, 1)};
  return shape;
}

template <typename Work>
STENCIL_INLINE void run_thread(const Work& work, const LaunchShape& shape, unsigned block,
                               unsigned thread_x, unsigned thread_y) {
  constexpr int depth = thread_depth<Work>;
  Point cell = work.box.low;
  cell[0] += static_cast<int>(block % shape.blocks[0] * shape.width + thread_x);
  block /= shape.blocks[0];
  cell[1] += static_cast<int>(block % shape.blocks[1] * shape.height + thread_y);
  block /= shape.blocks[1];
  cell[2] += static_cast<int>(block % shape.blocks[2] * depth);
  cell[3] += static_cast<int>(block / shape.blocks[2]);
  if (cell[0] >= work.box.high[0] || cell[1] >= work.box.high[1]) {
    return;
  }
  if constexpr (depth == 1) {
    work(cell);
  } else if (cell[2] + depth <= work.box.high[2]) {
    work.template column<depth>(cell);
  } else {
    for (; cell[2] < work.box.high[2]; ++cell[2]) {
      work(cell);
    }
  }
}

}  // namespace stencil
