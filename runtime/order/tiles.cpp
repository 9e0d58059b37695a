#include "runtime/order/tiles.hpp"

#include <algorithm>
#include <numeric>

namespace rankbind {
namespace {

// The best first cut of one box.
struct GuillotineCut {
  Amount surface = std::numeric_limits<Amount>::max();
  std::uint32_t dimension = 0;
  std::uint32_t thickness = 0;  // 0 for a box that is one part
};

// Dynamic programming over the extents of every box that holds a whole number of parts.
class GuillotineTable {
 public:
  GuillotineTable(const Region& region, std::uint32_t part_size)
      : region_(region), part_size_(part_size), table_(region.cells.size()) {
    // In row-major order, every box comes after the boxes that fit inside it.
    for (Point box : region.cells) {
      for (std::uint32_t& length : box) {
        ++length;
      }
      if (volume_of(box) % part_size == 0) {
        table_[index_of(box)] = best_cut(box);
      }
    }
  }

  [[nodiscard]] const GuillotineCut& at(const Point& box) const { return table_[index_of(box)]; }

 private:
  [[nodiscard]] std::size_t index_of(Point box) const {
    for (std::uint32_t& length : box) {
      --length;
    }
    return index_in(region_.extent, box);
  }

  [[nodiscard]] GuillotineCut best_cut(const Point& box) const {
    if (volume_of(box) == part_size_) {
      return {.surface = surface_of(box, region_)};
    }
    GuillotineCut best;
    for (std::uint32_t d = 0; d < dimension_limit; ++d) {
      const auto area = static_cast<std::uint32_t>(volume_of(box) / box[d]);
      const std::uint32_t step = part_size_ / std::gcd(part_size_, area);
      Point slab = box;
      Point rest = box;
      // No part is thicker than its size, so trying thicker slabs would rarely repay the time.
      for (slab[d] = step; slab[d] <= std::min(box[d] / 2, part_size_); slab[d] += step) {
        rest[d] = box[d] - slab[d];
        if (const Amount surface = at(slab).surface + at(rest).surface; surface < best.surface) {
          best = {surface, d, slab[d]};
        }
      }
    }
    return best;
  }

  const Region& region_;
  std::uint32_t part_size_;
  std::vector<GuillotineCut> table_;
};

void fill_box(const Region& region, const Point& corner, const Point& box, std::uint32_t part,
              Groups& parts) {
  for (std::size_t i = 0; i < volume_of(box); ++i) {
    Point cell = corner;
    for (std::size_t d = 0, rest = i; d < dimension_limit; rest /= box[d++]) {
      cell[d] += static_cast<std::uint32_t>(rest % box[d]);
    }
    parts[index_in(region.extent, cell)] = part;
  }
}

void collect_tiles(const Point& extent, Point tile, std::size_t dimension, std::uint32_t volume,
                   std::vector<Point>& tiles) {
  if (dimension == dimension_limit) {
    if (volume == 1) {
      tiles.push_back(tile);
    }
    return;
  }
  for (std::uint32_t length = 1; length <= std::min(volume, extent[dimension]); ++length) {
    if (volume % length == 0) {
      tile[dimension] = length;
      collect_tiles(extent, tile, dimension + 1, volume / length, tiles);
    }
  }
}

}  // namespace

std::optional<Groups> cut_into_boxes(const Region& region, const Sizes& sizes) {
  if (region.cells.size() != volume_of(region.extent) || sizes.front() != sizes.back()) {
    return std::nullopt;
  }
  const GuillotineTable table(region, sizes.front());
  Groups parts(region.cells.size());
  std::uint32_t next_part = 0;
  std::vector<std::pair<Point, Point>> pending{{Point{}, region.extent}};
  while (!pending.empty()) {
    auto [corner, box] = pending.back();
    pending.pop_back();
    const GuillotineCut& cut = table.at(box);
    if (cut.thickness == 0) {
      fill_box(region, corner, box, next_part++, parts);
      continue;
    }
    Point slab = box;
    slab[cut.dimension] = cut.thickness;
    pending.emplace_back(corner, slab);
    corner[cut.dimension] += cut.thickness;
    box[cut.dimension] -= cut.thickness;
    pending.emplace_back(corner, box);
  }
  return parts;
}

std::vector<Point> best_tiles(const Region& region, std::uint32_t volume, std::size_t count) {
  std::vector<Point> tiles;
  collect_tiles(region.extent, {}, 0, volume, tiles);
  std::ranges::stable_sort(tiles, {}, [&](const Point& tile) {
    std::size_t covered = 1;
    for (std::size_t d = 0; d < dimension_limit; ++d) {
      covered *= region.extent[d] / tile[d];
    }
    return std::pair(surface_of(tile, region), volume_of(region.extent) - covered);
  });
  tiles.resize(std::min(count, tiles.size()));
  return tiles;
}

Groups lay_tiles(const Region& region, const Sizes& sizes, const Point& tile) {
  Point lattice{};
  for (std::size_t d = 0; d < dimension_limit; ++d) {
    lattice[d] = region.extent[d] / tile[d];
  }
  // The last site stands for every cell beyond the lattice.
  const auto beyond = static_cast<std::uint32_t>(volume_of(lattice));
  Groups sites;
  Groups cells_at(beyond + 1);
  for (Point cell : region.cells) {
    bool within = true;
    for (std::size_t d = 0; d < dimension_limit; ++d) {
      cell[d] /= tile[d];
      within = within && cell[d] < lattice[d];
    }
    sites.push_back(within ? static_cast<std::uint32_t>(index_in(lattice, cell)) : beyond);
    ++cells_at[sites.back()];
  }

  const auto fitting = std::ranges::equal_range(sizes, volume_of(tile), std::greater{});
  auto next = fitting.begin();
  Groups part_at(beyond + 1, no_part);
  for (std::uint32_t site = 0; site < beyond && next != fitting.end(); ++site) {
    if (cells_at[site] == *next) {
      part_at[site] = static_cast<std::uint32_t>(next++ - sizes.begin());
    }
  }
  for (std::uint32_t& site : sites) {
    site = part_at[site];
  }
  return sites;
}

}  // namespace rankbind
