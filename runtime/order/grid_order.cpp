#include "runtime/order/grid_order.hpp"

#include <algorithm>
#include <map>

#include "runtime/order/refine.hpp"
#include "runtime/order/strips.hpp"
#include "runtime/order/tiles.hpp"

namespace rankbind {
namespace {

// The best few splits offered, the best first. Of two with one cut, only the earlier is kept:
// they are most likely mirror images.
class Shortlist {
 public:
  explicit Shortlist(const Traffic& traffic) : traffic_(traffic) {}

  void offer(Groups parts) {
    constexpr std::size_t length = 6;
    Split split = measured(traffic_, std::move(parts));
    const auto place = std::ranges::lower_bound(splits_, split.cut, {}, &Split::cut);
    if (place == splits_.end() || place->cut != split.cut) {
      splits_.insert(place, std::move(split));
      splits_.resize(std::min(splits_.size(), length));
    }
  }

  std::vector<Split> take() { return std::move(splits_); }

 private:
  const Traffic& traffic_;
  std::vector<Split> splits_;
};

void offer_sweeps(const Region& region, const Sizes& sizes, std::size_t passes,
                  Shortlist& shortlist) {
  const Sweeper sweeper(region, sizes);
  const std::size_t layout_count = std::min<std::size_t>(passes / 4, 100);
  for (const StripLayout& layout : best_strip_layouts(region, sizes.size(), layout_count)) {
    shortlist.offer(sweeper.snake(layout));
    shortlist.offer(sweeper.jagged(layout));
  }
  shortlist.offer(sweeper.bisected());
}

class GridSplitter {
 public:
  GridSplitter(const Grid& grid, const Traffic& traffic)
      : grid_(grid), traffic_(traffic), passes_(affordable_passes(traffic)) {}

  Groups split(std::span<const Vertex> ranks, const Sizes& sizes) {
    Region region = region_of(grid_, ranks);
    // Most groups of a level have one of a few shapes.
    const auto [entry, is_new] = solved_.try_emplace({region.cells, sizes});
    if (is_new) {
      entry->second = solve(ranks, region, sizes);
    }
    return entry->second;
  }

 private:
  [[nodiscard]] Groups solve(std::span<const Vertex> ranks, const Region& region,
                             const Sizes& sizes) const {
    const Traffic traffic = traffic_.among(ranks);
    Shortlist shortlist(traffic);
    if (std::optional<Groups> boxes = cut_into_boxes(region, sizes)) {
      shortlist.offer(std::move(*boxes));
    }
    shortlist.offer(consecutive_parts(sizes));
    const std::size_t tile_count = std::min<std::size_t>(passes_ / 16, 6);
    for (const Point& tile : best_tiles(region, sizes[sizes.size() / 2], tile_count)) {
      Groups parts = lay_tiles(region, sizes, tile);
      fill_gaps(ranks, sizes, parts);
      shortlist.offer(std::move(parts));
    }
    offer_sweeps(region, sizes, passes_, shortlist);
    return best_refined(traffic, shortlist.take(), passes_);
  }

  // Divides the cells that have no part among the parts that have no cell.
  void fill_gaps(std::span<const Vertex> ranks, const Sizes& sizes, Groups& parts) const {
    std::vector<Vertex> left_ranks;
    std::vector<bool> used(sizes.size());
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (parts[i] == no_part) {
        left_ranks.push_back(ranks[i]);
      } else {
        used[parts[i]] = true;
      }
    }
    if (left_ranks.empty()) {
      return;
    }
    Groups left_parts;
    Sizes left_sizes;
    for (std::uint32_t part = 0; part < sizes.size(); ++part) {
      if (!used[part]) {
        left_parts.push_back(part);
        left_sizes.push_back(sizes[part]);
      }
    }
    const Traffic traffic = traffic_.among(left_ranks);
    Shortlist shortlist(traffic);
    offer_sweeps(region_of(grid_, left_ranks), left_sizes, passes_ / 8, shortlist);
    const Groups filling = std::move(shortlist.take().front().parts);
    auto next = filling.begin();
    for (std::uint32_t& part : parts) {
      part = part == no_part ? left_parts[*next++] : part;
    }
  }

  const Grid& grid_;
  const Traffic& traffic_;
  std::size_t passes_;
  std::map<std::pair<std::vector<Point>, Sizes>, Groups> solved_;
};

}  // namespace

Order order_grid(const Grid& grid, const Slots& slots, InsideHosts inside) {
  check_grid(grid, slots.size());
  const Traffic traffic = traffic_of(grid);
  GridSplitter splitter(grid, traffic);
  return order_top_down(traffic, slots, inside, std::bind_front(&GridSplitter::split, &splitter));
}

}  // namespace rankbind
