// Constructions whose parts are boxes.
#pragma once

#include <limits>
#include <optional>

#include "runtime/order/region.hpp"

namespace rankbind {

// The best way to divide a full box into equal parts by guillotine cuts. The parts may
// differ in shape. Nothing if the region is no box or the sizes differ.
std::optional<Groups> cut_into_boxes(const Region& region, const Sizes& sizes);

// The `count` boxes of this volume that leave the least cut when packed into the region.
std::vector<Point> best_tiles(const Region& region, std::uint32_t volume, std::size_t count);

constexpr std::uint32_t no_part = std::numeric_limits<std::uint32_t>::max();

// Lays copies of `tile` side by side wherever the region holds them whole, for as long as parts of
// that size last. The other cells get no_part.
Groups lay_tiles(const Region& region, const Sizes& sizes, const Point& tile);

}  // namespace rankbind
