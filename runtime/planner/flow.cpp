#include "runtime/planner/flow.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace rankbind {

void Flow::Arc::set_flow(std::size_t amount) {
  flow = amount;
  if (!surcharge) {
    forward = {step - flow, cost};
    backward = {flow, -cost};
    return;
  }
  const auto price_of_unit = [this](std::size_t unit) {
    return static_cast<Cost>(unit / step) * *surcharge;
  };
  forward = {step - (flow % step), price_of_unit(flow)};
  backward = flow == 0 ? Offer{} : Offer{((flow - 1) % step) + 1, -price_of_unit(flow - 1)};
}

std::size_t Flow::add_nodes(std::size_t count) {
  return std::exchange(node_count_, node_count_ + count);
}

std::size_t Flow::add_arc(std::size_t from, std::size_t to, std::size_t capacity, Cost cost) {
  arcs_.push_back({.from = from, .to = to, .step = capacity, .cost = cost});
  arcs_.back().set_flow(0);
  return arcs_.size() - 1;
}

std::size_t Flow::add_load_arc(std::size_t from, std::size_t to, std::size_t step, Cost surcharge) {
  arcs_.push_back({.from = from, .to = to, .step = step, .surcharge = surcharge});
  arcs_.back().set_flow(0);
  return arcs_.size() - 1;
}

// Bellman-Ford, since undoing flow has a negative price.
bool Flow::find_cheapest_path(std::vector<Arc*>& arrival) {
  constexpr Cost unreached = std::numeric_limits<Cost>::max();
  std::vector<Cost> best(node_count_, unreached);
  best[source] = 0;
  for (bool improved = true; std::exchange(improved, false);) {
    const auto relax = [&](Arc& arc, std::size_t from, std::size_t to, const Offer& offer) {
      if (offer.room > 0 && best[from] != unreached && best[from] + offer.price < best[to]) {
        best[to] = best[from] + offer.price;
        arrival[to] = &arc;
        improved = true;
      }
    };
    for (Arc& arc : arcs_) {
      relax(arc, arc.from, arc.to, arc.forward);
      relax(arc, arc.to, arc.from, arc.backward);
    }
  }
  return best[sink] != unreached;
}

void Flow::send(std::size_t amount) {
  std::vector<Arc*> arrival(node_count_);
  const auto walk_back = [&arrival](auto visit) {
    for (std::size_t node = sink; node != source;) {
      Arc& arc = *arrival[node];
      const bool along = arc.to == node;
      visit(arc, along);
      node = along ? arc.from : arc.to;
    }
  };
  while (amount > 0 && find_cheapest_path(arrival)) {
    std::size_t moved = amount;
    walk_back([&](const Arc& arc, bool along) {
      moved = std::min(moved, along ? arc.forward.room : arc.backward.room);
    });
    walk_back(
        [&](Arc& arc, bool along) { arc.set_flow(along ? arc.flow + moved : arc.flow - moved); });
    amount -= moved;
  }
}

}  // namespace rankbind
