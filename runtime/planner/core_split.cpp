#include "runtime/planner/core_split.hpp"

#include <algorithm>
#include <tuple>

namespace rankbind {
namespace {

// How good a place for a cut lies just before cores[at].
int boundary_before(const Machine& machine, const Indices& cores, std::size_t at) {
  if (at == 0 || at >= cores.size()) {
    return 0;
  }
  const Core& left = machine.cores[cores[at - 1]];
  const Core& right = machine.cores[cores[at]];
  return (left.domain != right.domain ? 2 : 0) + (left.cache != right.cache ? 1 : 0);
}

// Sizes of consecutive shares. The remainder goes to the ranks for which most cuts then fall on
// boundaries, and otherwise to the first.
Indices aligned_sizes(const Machine& machine, const Indices& cores, std::size_t ranks) {
  const std::size_t base = cores.size() / ranks;
  const std::size_t extras = cores.size() % ranks;
  // gain[r][e]: the best score of the cuts still to make once r ranks have taken e extra cores.
  constexpr int impossible = -(1 << 30);
  std::vector<std::vector<int>> gain(ranks + 1, std::vector<int>(extras + 2, impossible));
  gain[ranks][extras] = 0;
  for (std::size_t rank = ranks; rank-- > 0;) {
    for (std::size_t taken = 0; taken <= std::min(extras, rank); ++taken) {
      gain[rank][taken] = std::max(gain[rank + 1][taken], gain[rank + 1][taken + 1]) +
                          boundary_before(machine, cores, (rank * base) + taken);
    }
  }
  Indices sizes;
  for (std::size_t rank = 0, taken = 0; rank < ranks; ++rank) {
    const std::size_t extra = gain[rank + 1][taken + 1] >= gain[rank + 1][taken] ? 1 : 0;
    sizes.push_back(base + extra);
    taken += extra;
  }
  return sizes;
}

void deal(const Indices& cores, const Indices& sizes, std::vector<Indices>& shares) {
  auto next = cores.begin();
  for (std::size_t rank = 0; rank < sizes.size(); ++rank) {
    const auto end = next + static_cast<std::ptrdiff_t>(sizes[rank]);
    shares[rank].insert(shares[rank].end(), next, end);
    next = end;
  }
}

// How many ranks each group of cores gets, if each rank in turn goes where it has most room.
Indices apportion(const Machine& machine, const std::vector<Indices>& groups, std::size_t ranks) {
  Indices counts(groups.size());
  Indices on_socket(machine.cores.back().socket + 1);
  const auto socket = [&](std::size_t group) { return machine.cores[groups[group][0]].socket; };
  const Indices candidates = first_indices(groups.size());
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    const std::size_t best = *std::ranges::min_element(candidates, {}, [&](std::size_t group) {
      const auto crowding =
          static_cast<double>(counts[group] + 1) / static_cast<double>(groups[group].size());
      return std::tuple(crowding, counts[group], on_socket[socket(group)]);
    });
    ++counts[best];
    ++on_socket[socket(best)];
  }
  return counts;
}

// Each of fewer ranks than groups takes a run of whole groups.
std::vector<Indices> merge_groups(const std::vector<Indices>& groups, std::size_t ranks) {
  std::vector<Indices> shares(ranks);
  for (std::size_t group = 0; group < groups.size(); ++group) {
    Indices& share = shares[group * ranks / groups.size()];
    share.insert(share.end(), groups[group].begin(), groups[group].end());
  }
  return shares;
}

template <typename Split>
std::vector<Indices> split_each(const Machine& machine, const std::vector<Indices>& groups,
                                std::size_t ranks, Split split) {
  const Indices counts = apportion(machine, groups, ranks);
  std::vector<Indices> shares;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    if (counts[group] > 0) {
      const std::vector<Indices> part = split(machine, groups[group], counts[group]);
      shares.insert(shares.end(), part.begin(), part.end());
    }
  }
  return shares;
}

// The `count` consecutive cores that are fastest and cross the fewest boundaries.
Indices best_run(const Machine& machine, const Indices& cores, std::size_t count) {
  const std::size_t start =
      std::ranges::min(first_indices(cores.size() - count + 1), {}, [&](std::size_t first) {
        std::pair<int, int> cost;
        for (std::size_t at = first; at < first + count; ++at) {
          cost.first += machine.cores[cores[at]].kind;
          cost.second += at > first ? boundary_before(machine, cores, at) : 0;
        }
        return cost;
      });
  const auto first = cores.begin() + static_cast<std::ptrdiff_t>(start);
  return {first, first + static_cast<std::ptrdiff_t>(count)};
}

}  // namespace

std::vector<Indices> split_evenly(const Machine& machine, const Indices& cores, std::size_t ranks) {
  std::vector<Indices> shares(ranks);
  if (ranks > cores.size()) {
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      shares[rank] = {cores[rank * cores.size() / ranks]};
    }
    return shares;
  }
  const auto kind_of = [&](std::size_t core) { return machine.cores[core].kind; };
  std::vector<Indices> kinds = group_by(cores, kind_of);
  if (kinds.size() == 1) {
    deal(cores, aligned_sizes(machine, cores, ranks), shares);
    return shares;
  }
  std::ranges::sort(kinds, {}, [&](const Indices& kind) { return kind_of(kind.front()); });
  std::size_t next_extra = 0;  // carries over, so that the totals stay even
  for (const Indices& kind : kinds) {
    Indices sizes(ranks, kind.size() / ranks);
    for (std::size_t extra = 0; extra < kind.size() % ranks; ++extra) {
      ++sizes[next_extra++ % ranks];
    }
    deal(kind, sizes, shares);
  }
  return shares;
}

std::vector<Indices> split_by_domain(const Machine& machine, const Indices& cores,
                                     std::size_t ranks) {
  if (ranks >= cores.size()) {
    return split_evenly(machine, cores, ranks);
  }
  const auto domains =
      group_by(cores, [&](std::size_t core) { return machine.cores[core].domain; });
  if (ranks >= domains.size()) {
    return split_each(machine, domains, ranks, split_evenly);
  }
  const auto sockets =
      group_by(cores, [&](std::size_t core) { return machine.cores[core].socket; });
  if (sockets.size() > 1 && ranks >= sockets.size()) {
    return split_each(machine, sockets, ranks, split_by_domain);
  }
  return merge_groups(domains, ranks);
}

void resize_shares(const Machine& machine, const std::vector<CoreSet>& allowed, std::size_t count,
                   std::vector<Indices>& shares) {
  CoreSet busy;
  for (Indices& share : shares) {
    if (share.size() > count) {
      share = best_run(machine, share, count);
    }
    busy |= CoreSet::of(share);
  }
  // A core at a time, to the poorest first, so that a shortage is shared.
  for (std::size_t size = 1; size < std::min(count, machine.cores.size()); ++size) {
    for (std::size_t rank = 0; rank < shares.size(); ++rank) {
      Indices& share = shares[rank];
      const Indices idle = share.size() == size ? (allowed[rank] - busy).ids() : Indices{};
      if (idle.empty()) {
        continue;
      }
      const Core& home = machine.cores[share.front()];
      share.push_back(std::ranges::min(idle, {}, [&](std::size_t index) {
        const Core& core = machine.cores[index];
        return std::tuple(core.socket != home.socket,
                          numa_distance(machine, home.domain, core.domain), core.kind,
                          std::max(index, share.back()) - std::min(index, share.back()));
      }));
      busy.insert(share.back());
    }
  }
}

}  // namespace rankbind
