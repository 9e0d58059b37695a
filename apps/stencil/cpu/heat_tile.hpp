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
constexpr int tile_plane_cells = 12288;
constexpr int longest_tile_row = 512;
constexpr int most_tile_rows = 128;

// From one step's plane of scratch to the next step's: room for any tile with its margins. A fixed
// distance saves the loop many registers.
constexpr std::int64_t scratch_step_pitch = tile_plane_cells + 2 * widest_halo * longest_tile_row +
                                            2 * cache_line * (most_tile_rows + 2 * widest_halo + 1);

constexpr std::int64_t scratch_count = cache_line + scratch_step_pitch * 2 * (widest_halo - 1);

// One row's way through some steps. All point at the tile's first x.
struct HeatChain {
  const double* centre;  // the first step's input
  const double* below;
  const double* above;
  const double* scratch_centre;  // the second step's
  double* scratch_below;
  std::int64_t pitch;
  std::int64_t scratch_pitch;
  const double* upcoming = nullptr;  // the next row to come from memory

  // `Count` values side by side, with the loads of each step ahead of its stores.
  template <typename Real, int Count>
  [[nodiscard]] STENCIL_INLINE std::array<Real, Count> advance(std::int64_t x, int steps) const {
    std::array<Real, Count> values{};
    for (int i = 0; i < Count; ++i) {
      const std::int64_t at = x + i * lanes<Real>;
      values[i] = update(centre + at, pitch, below + at, load<Real>(above + at));
    }
    for (int step = 1; step < steps; ++step, x += scratch_step_pitch) {
      std::array<Real, Count> next{};
      for (int i = 0; i < Count; ++i) {
        const std::int64_t at = x + i * lanes<Real>;
        next[i] = update(scratch_centre + at, scratch_pitch, scratch_below + at, values[i]);
      }
      for (int i = 0; i < Count; ++i) {
        store(scratch_below + x + i * lanes<Real>, values[i]);
        values[i] = next[i];
      }
    }
    return values;
  }

  // Whole cache lines, up to `end`.
  template <typename Vector, bool BypassCache, int Steps = widest_halo>
  STENCIL_INLINE void advance_lines(double* out, std::int64_t end, int steps) const {
    if constexpr (Steps > 1) {
      if (steps < Steps) {
        return advance_lines<Vector, BypassCache, Steps - 1>(out, end, steps);
      }
    }
    constexpr int count = cache_line / lanes<Vector>;
    for (std::int64_t x = 0; x < end; x += cache_line) {
      __builtin_prefetch(upcoming + x);
      const auto line = advance<Vector, count>(x, Steps);
      for (int i = 0; i < count; ++i) {
        if constexpr (BypassCache) {
          store_past_cache(out + x + i * lanes<Vector>, line[i]);
        } else {
          store(out + x + i * lanes<Vector>, line[i]);
        }
      }
    }
  }

  template <typename Real>
  STENCIL_INLINE static Real update(const double* cell, std::int64_t row, const double* under,
                                    const Real& over) {
    return heat_update(load<Real>(cell), load<Real>(cell - 1), load<Real>(cell + 1),
                       load<Real>(cell - row), load<Real>(cell + row), load<Real>(under), over);
  }
};

class HeatTile {
 public:
  // The tile keeps to the limits above. Its rows and `scratch` start on a cache line.
  HeatTile(const HeatStep& step, const Box& tile, bool bypass_cache, double* scratch)
      : step_(step),
        tile_(tile),
        reach_(intersection(grown(tile, {step.steps - 1, step.steps - 1, step.steps - 1, 0}),
                            {{}, step.size})),
        bypass_cache_(bypass_cache),
        scratch_(scratch + cache_line),
        pitch_(round_up(tile.extent(0) + 2 * widest_halo, cache_line)) {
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
      for (int y = self.reach_.low[1]; y < self.reach_.high[1];) {
        const int rows = y == tile.low[1] ? tile.extent(1) : 1;
        self.advance_rows<Vector>(y, rows, front, first, std::min(last, self.steps_needed(1, y)));
        y += rows;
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
  STENCIL_INLINE void advance_rows(int y, int rows, int front, int first, int last) const {
    if (last < first) {
      return;
    }
    const int z = front - first + 1;
    const int in_lines = tile_.extent(0) / cache_line * cache_line;
    const bool finishes = last == step_.steps;
    const bool has_ends = reach_.extent(0) > in_lines;
    // If the first step reads scratch, it is at the top of the grid and the wall is above it.
    HeatChain chain{.centre = row(first - 1, y, z),
                    .below = row(first - 1, y, z - 1),
                    .above = row(0, y, z + 1),
                    .scratch_centre = row(first, y, z - 1),
                    .scratch_below = row(first, y, z),
                    .pitch = first == 1 ? step_.from.stride[1] : pitch_,
                    .scratch_pitch = pitch_};
    double* out = row(last, y, front - last + 1);
    for (const int end = y + rows; y < end; ++y) {
      chain.upcoming = y + 1 < reach_.high[1] ? chain.above + step_.from.stride[1]
                                              : row(0, reach_.low[1], z + 2);
      if (finishes && bypass_cache_) {
        chain.advance_lines<Vector, true>(out, in_lines, last - first + 1);
      } else {
        chain.advance_lines<Vector, false>(out, in_lines, last - first + 1);
      }
      if (has_ends) {
        advance_cells(chain, {reach_.low[0], y, front}, tile_.low[0], first, last);
        advance_cells(chain, {tile_.low[0] + in_lines, y, front}, reach_.high[0], first, last);
      }
      chain.centre += chain.pitch;
      chain.below += chain.pitch;
      chain.above += step_.from.stride[1];
      chain.scratch_centre += pitch_;
      chain.scratch_below += pitch_;
      out += finishes ? step_.to.stride[1] : pitch_;
    }
  }

  // The ends of a row, which fill no cache line or lie beside the tile.
  STENCIL_INLINE void advance_cells(const HeatChain& chain, const Point& from, int end, int first,
                                    int last) const {
    for (int x = from[0]; x < end; ++x) {
      if (const int done = std::min(last, steps_needed(0, x)); done >= first) {
        row(done, from[1], from[2] - done + 1)[x - tile_.low[0]] =
            chain.advance<double, 1>(x - tile_.low[0], done - first + 1)[0];
      }
    }
  }

  HeatStep step_;
  Box tile_;
  Box reach_;  // of the first step
  bool bypass_cache_;
  double* scratch_;
  std::int64_t pitch_;
};

}  // namespace stencil
