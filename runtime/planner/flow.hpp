#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace rankbind {

// Minimum-cost flow on a small graph. Node 0 is the source and node 1 the sink; add_nodes makes
// more.
class Flow {
 public:
  using Cost = std::int64_t;
  static constexpr std::size_t source = 0;
  static constexpr std::size_t sink = 1;

  // Returns the first of `count` consecutive new nodes.
  std::size_t add_nodes(std::size_t count);

  // Both return a handle for flow_on.
  std::size_t add_arc(std::size_t from, std::size_t to, std::size_t capacity, Cost cost);
  // An unlimited arc whose first `step` units are free, and each further `step` dearer by
  // `surcharge`. The cheapest flow therefore loads such arcs evenly, in proportion to their steps.
  std::size_t add_load_arc(std::size_t from, std::size_t to, std::size_t step, Cost surcharge);

  // Sends `amount` from the source to the sink, or as much as the arcs can carry.
  void send(std::size_t amount);

  [[nodiscard]] std::size_t flow_on(std::size_t arc) const { return arcs_[arc].flow; }

 private:
  // How much can move along an arc, one way, before the price of a unit changes.
  struct Offer {
    std::size_t room = 0;
    Cost price = 0;
  };

  struct Arc {
    std::size_t from = 0;
    std::size_t to = 0;
    std::size_t step = 0;
    Cost cost = 0;
    std::optional<Cost> surcharge;  // none: `step` is the arc's capacity
    std::size_t flow = 0;
    Offer forward;
    Offer backward;

    void set_flow(std::size_t amount);
  };

  // The arc by which the cheapest path reaches each node; false if none reaches the sink.
  bool find_cheapest_path(std::vector<Arc*>& arrival);

  std::size_t node_count_ = 2;
  std::vector<Arc> arcs_;
};

}  // namespace rankbind
