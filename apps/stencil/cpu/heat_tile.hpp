// The tuned heat kernel. A tile is swept along z, so each value comes from memory once.
//
// With a wide halo, one sweep makes several steps, each a plane behind the one before. They share
// one loop, so arithmetic hides the waits for memory. A step's result passes in a register to the
// next step, as the cell above; it then takes the place of that step's cell below, which is spent.
// So each step but the last needs just two planes of scratch.
#pragma once

#include <algorithm>
#include <cstdint>

#include "apps/stencil/cpu/vectors.hpp"

namespace stencil {

// Taller tiles redo fewer edge rows, and longer rows read memory better. A few planes of this size
// still fit in an L2 cache.
constexpr int tile_plane_cells = 20480;
constexpr int longest_tile_row = 512;
constexpr int most_tile_rows = 128;

// From one step's plane of scratch to the next step's: room for any tile with its margins. A fixed
// distance saves the loop many registers.
constexpr std::int64_t scratch_step_pitch = tile_plane_cells + 2 * widest_halo * longest_tile_row +
                                            2 * cache_line * (most_tile_rows + 2 * widest_halo + 1);

// One row's way through some steps. All point at the tile's first x.
struct HeatChain {
  const double* centre;  // the first step's input
  const double* below;
  const double* above;
  std::int64_t pitch;
  const double* scratch_centre;  // the second step's
  double* scratch_below;
  std::int64_t scratch_pitch;
  double* out;
  bool bypass_cache;

  template <typename Real>
  STENCIL_INLINE static Real update(const double* cell, std::int64_t pitch, const double* below,
                                    const Real& above) {
    return heat_update(load<Real>(cell), load<Real>(cell - 1), load<Real>(cell + 1),
                       load<Real>(cell - pitch), load<Real>(cell + pitch), load<Real>(below),
                       above);
  }

  template <typename Real>
  [[nodiscard]] STENCIL_INLINE Real advance(std::int64_t x, int steps) const {
    Real value = update(centre + x, pitch, below + x, load<Real>(above + x));
    for (int step = 1; step < steps; ++step, x += scratch_step_pitch) {
      const Real next = update(scratch_centre + x, scratch_pitch, scratch_below + x, value);
      store(scratch_below + x, value);
      value = next;
    }
    return value;
  }

  // Whole cache lines, up to `end`.
  template <typename Vector, int Steps = widest_halo>
  STENCIL_INLINE void advance_lines(std::int64_t end, int steps) const {
    if constexpr (Steps > 1) {
      if (steps < Steps) {
        return advance_lines<Vector, Steps - 1>(end, steps);
      }
    }
    for (std::int64_t line = 0; line < end; line += cache_line) {
      __builtin_prefetch(above + pitch + line);
      for (int lane = 0; lane < cache_line; lane += lanes<Vector>) {
        const auto value = advance<Vector>(line + lane, Steps);
        if (bypass_cache) {
          store_past_cache(out + line + lane, value);
        } else {
          store(out + line + lane, value);
        }
      }
    }
  }
};

class HeatTile {
 public:
  // The tile's rows start on a cache line, and it keeps to the limits above.
  HeatTile(const HeatStep& step, const Box& tile, Workbench& bench)
      : step_(step),
        tile_(tile),
        reach_(intersection(grown(tile, {step.steps - 1, step.steps - 1, step.steps - 1, 0}),
                            {{}, step.size})),
        bypass_cache_(bench.bypass_cache),
        pitch_((tile.extent(0) + 2 * widest_halo + cache_line - 1) / cache_line * cache_line) {
    const std::size_t needed = scratch_step_pitch * 2 * (step.steps - 1) + cache_line;
    bench.scratch.resize(std::max(bench.scratch.size(), needed));
    const auto address = reinterpret_cast<std::uintptr_t>(bench.scratch.data());
    scratch_ = bench.scratch.data() + (cache_line - address / sizeof(double) % cache_line);
    // What the sweep never writes stands for the walls.
    for (int plane = 0; plane < 2 * (step.steps - 1); ++plane) {
      std::fill_n(scratch_ + plane * scratch_step_pitch, pitch_ * (reach_.extent(1) + 2), 0.0);
    }
  }

  template <typename Vector>
  STENCIL_INLINE static void run(const HeatTile& self) {
    const Box& tile = self.tile_;
    const int steps = self.step_.steps;
    for (int front = self.reach_.low[2]; front < tile.high[2] + steps - 1; ++front) {
      // Step s is at plane front - s + 1. It starts once its input is ready, and ends at the wall.
      const int first = std::max(1, front - self.step_.size[2] + 2);
      const int last = std::min({steps, front + 1, (front - tile.low[2] + steps + 1) / 2});
      for (int y = self.reach_.low[1]; y < self.reach_.high[1]; ++y) {
        self.advance_row<Vector>(y, front, first, std::min(last, self.steps_needed(1, y)));
      }
    }
    finish_stores();
  }

 private:
  // A cell beside the tile takes one step fewer for each cell that it is away.
  [[nodiscard]] STENCIL_INLINE int steps_needed(int axis, int index) const {
    return step_.steps - std::max({0, tile_.low[axis] - index, index + 1 - tile_.high[axis]});
  }

  // Where a row is kept after `done` steps. Step s is s - 1 planes behind, so the planes that the
  // steps write at one time are all in the same half of the scratch.
  [[nodiscard]] STENCIL_INLINE double* row(int done, int y, int z) const {
    if (done == 0 || done == step_.steps) {
      return (done == 0 ? step_.from : step_.to).at({tile_.low[0], y, z, 0});
    }
    const int plane = ((z + done) & 1) * (step_.steps - 1) + done - 1;
    return scratch_ + plane * scratch_step_pitch + (y - reach_.low[1] + 1) * pitch_;
  }

  template <typename Vector>
  STENCIL_INLINE void advance_row(int y, int front, int first, int last) const {
    if (last < first) {
      return;
    }
    const int z = front - first + 1;
    const auto result_of = [&](int step) { return row(step, y, front - step + 1); };
    // A step that starts in scratch is at the top of the grid, so the wall is above it.
    const HeatChain chain{.centre = row(first - 1, y, z),
                          .below = row(first - 1, y, z - 1),
                          .above = row(0, y, z + 1),
                          .pitch = first == 1 ? step_.from.stride[1] : pitch_,
                          .scratch_centre = row(first, y, z - 1),
                          .scratch_below = result_of(first),
                          .scratch_pitch = pitch_,
                          .out = result_of(last),
                          .bypass_cache = bypass_cache_ && last == step_.steps};
    const int in_lines = tile_.extent(0) / cache_line * cache_line;
    chain.advance_lines<Vector>(in_lines, last - first + 1);

    for (const auto& [from, to] : {std::pair{reach_.low[0], tile_.low[0]},
                                   std::pair{tile_.low[0] + in_lines, reach_.high[0]}}) {
      for (int x = from; x < to; ++x) {
        if (const int final = std::min(last, steps_needed(0, x)); final >= first) {
          result_of(final)[x - tile_.low[0]] =
              chain.advance<double>(x - tile_.low[0], final - first + 1);
        }
      }
    }
  }

  HeatStep step_;
  Box tile_;
  Box reach_;  // of the first step
  bool bypass_cache_;
  std::int64_t pitch_;
  double* scratch_ = nullptr;
};

}  // namespace stencil
