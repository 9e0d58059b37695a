#include "runtime/planner/plan.hpp"

#include <algorithm>

namespace rankbind {

std::vector<PlannedRank> ranks_in_order(const Plan& plan) {
  std::vector<PlannedRank> ranks;
  for (const HostPlan& host : plan.hosts) {
    for (std::size_t local = 0; local < host.ranks.size(); ++local) {
      ranks.push_back({host.ranks[local], host.first_local_rank + local, &host,
                       &host.node->placements.at(local)});
    }
  }
  std::ranges::sort(ranks, {}, &PlannedRank::rank);
  return ranks;
}

}  // namespace rankbind
