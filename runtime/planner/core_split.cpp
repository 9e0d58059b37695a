#include "runtime/planner/core_split.hpp"

#include <algorithm>
#include <tuple>

namespace rankbind {
namespace {

constexpr int domain_boundary = 2;

// How good a place for a cut lies just before cores[at].
int boundary_before(const Machine& machine, const Indices& cores, std::size_t at) {
  if (at == 0 || at >= cores.size()) {
    return 0;
  }
  const Core& left = machine.cores[cores[at - 1]];
  const Core& right = machine.cores[cores[at]];
  return (left.domain != right.domain ? domain_boundary : 0) + (left.cache != right.cache ? 1 : 0);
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

// The `count` consecutive cores that leave their domain least often, then are fastest, then cross
// the fewest boundaries.
Indices best_run(const Machine& machine, const Indices& cores, std::size_t count) {
  const std::size_t start =
      std::ranges::min(first_indices(cores.size() - count + 1), {}, [&](std::size_t first) {
        int domains = 0;
        int slowness = 0;
        int boundaries = 0;
        for (std::size_t at = first; at < first + count; ++at) {
          const int boundary = at > first ? boundary_before(machine, cores, at) : 0;
          domains += boundary >= domain_boundary ? 1 : 0;
          slowness += machine.cores[cores[at]].kind;
          boundaries += boundary;
        }
        return std::tuple(domains, slowness, boundaries);
      });
  const auto first = cores.begin() + static_cast<std::ptrdiff_t>(start);
  return {first, first + static_cast<std::ptrdiff_t>(count)};
}

// Each rank in turn takes up to `count` cores from the domain that has most left, in the socket
// that has most, so that a short share can be topped up there. There must be `count` for every
// rank.
std::vector<Indices> pack_domains(const Machine& machine, const Indices& cores, std::size_t ranks,
                                  std::size_t count) {
  std::vector<Indices> domains = group_by_domain(machine, cores);
  Indices left_in_socket(machine.cores.back().socket + 1);
  for (const std::size_t core : cores) {
    ++left_in_socket[machine.cores[core].socket];
  }
  std::vector<Indices> shares;
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    Indices& left = *std::ranges::max_element(domains, {}, [&](const Indices& domain) {
      return std::pair(domain.size(),
                       domain.empty() ? 0 : left_in_socket[machine.cores[domain[0]].socket]);
    });
    std::size_t& in_socket = left_in_socket[machine.cores[left.front()].socket];
    in_socket -= std::min(count, in_socket);
    const auto end = left.begin() + static_cast<std::ptrdiff_t>(std::min(count, left.size()));
    shares.emplace_back(left.begin(), end);
    left.erase(left.begin(), end);
  }
  std::ranges::sort(shares);
  return shares;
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
  const std::vector<Indices> domains = group_by_domain(machine, cores);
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

std::vector<Indices> split_by_count(const Machine& machine, const CoreSet& cores, std::size_t ranks,
                                    std::size_t count) {
  const auto resized = [&](std::vector<Indices> shares) {
    resize_shares(machine, std::vector(ranks, cores), count, shares);
    return shares;
  };
  const auto straddlers = [&](const std::vector<Indices>& shares) {
    return std::ranges::count_if(
        shares, [&](const Indices& share) { return group_by_domain(machine, share).size() > 1; });
  };
  std::vector<Indices> spread = resized(split_by_domain(machine, cores.ids(), ranks));
  if (ranks * count > cores.size() || straddlers(spread) == 0) {
    return spread;
  }
  std::vector<Indices> packed = resized(pack_domains(machine, cores.ids(), ranks, count));
  return straddlers(packed) < straddlers(spread) ? packed : spread;
}

}  // namespace rankbind
