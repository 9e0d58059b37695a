// The tuned heat kernel. A tile is swept along z, so only a few of its planes are in use at a time
// and each value comes from memory once. With a wide halo the sweep makes several steps, each one
// plane behind the last, and keeps the steps between in three planes of scratch each.
#pragma once

#include <algorithm>
#include <cstdint>

#include "apps/stencil/cpu/vectors.hpp"

namespace stencil {

// The rows around one row, all at the same x.
struct HeatRows {
  const double* centre;
  const double* south;
  const double* north;
  const double* below;
  const double* above;
  const double* upcoming;  // what the sweep will soon need from memory

  template <typename Real>
  [[nodiscard]] STENCIL_INLINE Real update(int x) const {
    return heat_update(load<Real>(centre + x), load<Real>(centre + x - 1),
                       load<Real>(centre + x + 1), load<Real>(south + x), load<Real>(north + x),
                       load<Real>(below + x), load<Real>(above + x));
  }
};

template <typename Vector, bool BypassCache>
STENCIL_INLINE void heat_row(const HeatRows rows, double* out, int length) {
  const auto into_line = static_cast<int>(reinterpret_cast<std::uintptr_t>(out) / 8 % cache_line);
  const int head = std::min(length, (cache_line - into_line) % cache_line);
  int x = 0;
  for (; x < head; ++x) {
    out[x] = rows.update<double>(x);
  }
  for (; x + cache_line <= length; x += cache_line) {
    __builtin_prefetch(rows.upcoming + x);
    for (int lane = 0; lane < cache_line; lane += lanes<Vector>) {
      if constexpr (BypassCache) {
        store_past_cache(out + x + lane, rows.update<Vector>(x + lane));
      } else {
        store(out + x + lane, rows.update<Vector>(x + lane));
      }
    }
  }
  for (; x < length; ++x) {
    out[x] = rows.update<double>(x);
  }
}

class HeatTile {
 public:
  HeatTile(const HeatStep& step, const Box& tile, Workbench& bench)
      : step_(step),
        tile_(tile),
        bypass_cache_(bench.bypass_cache),
        pitch_(std::int64_t{tile.extent(0) / cache_line + 3} * cache_line),
        plane_(pitch_ * (tile.extent(1) + 2 * step.steps)) {
    if (step.steps > 1) {
      const std::size_t needed = plane_ * 3 * (step.steps - 1) + 2 * cache_line;
      bench.scratch.resize(std::max(bench.scratch.size(), needed));
      const auto address = reinterpret_cast<std::uintptr_t>(bench.scratch.data());
      scratch_ = bench.scratch.data() + (2 * cache_line - address / 8 % cache_line);
    }
  }

  template <typename Vector>
  STENCIL_INLINE static void run(const HeatTile& tile) {
    const int steps = tile.step_.steps;
    for (int front = tile.tile_.low[2] - (steps - 1); front < tile.tile_.high[2] + steps - 1;
         ++front) {
      for (int level = 1; level <= steps; ++level) {
        const int z = front - (level - 1);
        if (z >= tile.tile_.low[2] - (steps - level)) {
          tile.update_plane<Vector>(level, z);
        }
      }
    }
    finish_stores();
  }

 private:
  // The values after `level` steps, at the tile's first x.
  [[nodiscard]] STENCIL_INLINE double* row(int level, int y, int z) const {
    if (level == 0 || level == step_.steps) {
      return (level == 0 ? step_.from : step_.to).at({tile_.low[0], y, z, 0});
    }
    const int plane = 3 * (level - 1) + (z + 3 * widest_halo) % 3;
    return scratch_ + plane * plane_ + (y - tile_.low[1] + step_.steps) * pitch_;
  }

  template <typename Vector>
  STENCIL_INLINE void update_plane(int level, int z) const {
    const int margin = step_.steps - level;
    const int first = std::max(-margin, -tile_.low[0]);
    const int end = std::min(tile_.high[0] + margin, step_.size[0]) - tile_.low[0];
    const int low_y = tile_.low[1] - margin;
    const std::int64_t in_pitch = level == 1 ? step_.from.stride[1] : pitch_;
    const std::int64_t out_pitch = margin == 0 ? step_.to.stride[1] : pitch_;
    const double* centre = row(level - 1, low_y, z) + first;
    const double* below = row(level - 1, low_y, z - 1) + first;
    const double* above = row(level - 1, low_y, z + 1) + first;
    double* out = row(level, low_y, z);
    for (int y = low_y; y < tile_.high[1] + margin; ++y) {
      const HeatRows rows{centre, centre - in_pitch, centre + in_pitch, below,
                          above,  above + in_pitch};
      if (margin == 0 && bypass_cache_) {
        heat_row<Vector, true>(rows, out, end);
      } else if (y >= 0 && y < step_.size[1] && z >= 0 && z < step_.size[2]) {
        heat_row<Vector, false>(rows, out + first, end - first);
      } else {
        std::fill(out + first, out + end, 0.0);  // a wall
      }
      if (margin > 0) {
        // The walls in x. Where the tile does not reach one, the next step never reads these.
        out[first - 1] = 0;
        out[end] = 0;
      }
      centre += in_pitch;
      below += in_pitch;
      above += in_pitch;
      out += out_pitch;
    }
  }

  HeatStep step_;
  Box tile_;
  bool bypass_cache_;
  std::int64_t pitch_;
  std::int64_t plane_;
  double* scratch_ = nullptr;
};

}  // namespace stencil
