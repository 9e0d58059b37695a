// The calls that read a map.
#include <algorithm>
#include <optional>

#include "bindings/c/guard.hpp"
#include "bindings/c/map.hpp"

namespace rankbind {
namespace {

template <typename Item>
rankbind_status get_item(const rankbind_map* map, int rank, int which, const Item** result,
                         std::vector<Item> RankView::* list, const char* name) {
  return guard([&] {
    required(result, name) = nullptr;
    const std::vector<Item>& items = required(map, "map").at(rank).*list;
    if (which < 0 || number(which) >= items.size()) {
      throw ApiError(RANKBIND_ERROR_ARGUMENT,
                     fmt::format("rank {} has no {} {}; its {}_count is {}", rank, name, which,
                                 name, items.size()));
    }
    *result = &items[which];
  });
}

template <typename Item, typename Field>
bool share(const std::vector<Item>& a, const std::vector<Item>& b, Field Item::* field) {
  return std::ranges::find_first_of(a, b, {}, field, field) != a.end();
}

rankbind_distance distance_on_host(const Placement& a, const Placement& b) {
  const bool same_node = share(a.cpu_groups, b.cpu_groups, &CpuGroup::domain);
  if (share(a.gpus, b.gpus, &AssignedGpu::index) ||
      (a.gpus.empty() && b.gpus.empty() && same_node)) {
    return RANKBIND_SAME_LOCALITY_DOMAIN;
  }
  if (share(a.gpus, b.gpus, &AssignedGpu::bus_id)) {
    return RANKBIND_SAME_GPU;
  }
  if (share(a.gpus, b.gpus, &AssignedGpu::island)) {
    return RANKBIND_LINKED_GPUS;
  }
  if (same_node) {
    return RANKBIND_SAME_NUMA_NODE;
  }
  return share(a.cpu_groups, b.cpu_groups, &CpuGroup::socket) ? RANKBIND_SAME_SOCKET
                                                              : RANKBIND_SAME_HOST;
}

rankbind_distance distance_between(const MapEntry& a, const MapEntry& b) {
  if (a.rank == b.rank) {
    return RANKBIND_SAME_RANK;
  }
  if (a.host == b.host) {
    return distance_on_host(a.placement, b.placement);
  }
  const bool one_domain = !a.nvlink_domain.empty() && a.nvlink_domain == b.nvlink_domain;
  return one_domain ? RANKBIND_SAME_NVLINK_DOMAIN : RANKBIND_NETWORK;
}

// Equal for the ranks of one group; nothing for a rank that has no such thing.
std::optional<std::string> group_key(const RankView& rank, int level) {
  const auto on_host = [&](const auto& thing) {
    return fmt::format("{} {}", rank.entry.host, thing);
  };
  switch (level) {
    case RANKBIND_BY_LOCALITY_DOMAIN:
      return on_host(fmt::format("{} {}", rank.gpus.empty(), rank.info.locality_domain));
    case RANKBIND_BY_GPU:
      return rank.gpus.empty() ? std::nullopt : std::optional(on_host(rank.gpus.front().bus_id));
    case RANKBIND_BY_NUMA_NODE:
      return rank.numa.empty() ? std::nullopt : std::optional(on_host(rank.numa.front().node));
    case RANKBIND_BY_NIC:
      return rank.nics.empty()
                 ? std::nullopt
                 : std::optional(on_host(rank.nics.front().bus_id) + rank.nics.front().name);
    case RANKBIND_BY_HOST:
      return on_host("");
    case RANKBIND_BY_NVLINK_DOMAIN:
      return rank.entry.nvlink_domain.empty() ? on_host("") : rank.entry.nvlink_domain;
    default:
      throw ApiError(RANKBIND_ERROR_ARGUMENT, fmt::format("{} is not a rankbind_level", level));
  }
}

int find_group(const rankbind_map& map, int rank, int level) {
  const std::optional<std::string> key = group_key(map.at(rank), level);
  // Every rank is asked for, so that a partial map fails alike on all of them.
  int lowest = -1;
  for (int other = 0; other < map.size; ++other) {
    const RankView& view = map.at(other);
    if (key && lowest < 0 && group_key(view, level) == key) {
      lowest = other;
    }
  }
  return lowest;
}

}  // namespace
}  // namespace rankbind

using namespace rankbind;

int rankbind_self(const rankbind_map* map) {
  return map != nullptr ? map->self : -1;
}

int rankbind_size(const rankbind_map* map) {
  return map != nullptr ? map->size : -1;
}

rankbind_status rankbind_get_rank(const rankbind_map* map, int rank, const rankbind_rank** info) {
  return guard([&] {
    required(info, "info") = nullptr;
    *info = &required(map, "map").at(rank).info;
  });
}

rankbind_status rankbind_get_numa(const rankbind_map* map, int rank, int which,
                                  const rankbind_numa** numa) {
  return get_item(map, rank, which, numa, &RankView::numa, "numa");
}

rankbind_status rankbind_get_gpu(const rankbind_map* map, int rank, int which,
                                 const rankbind_gpu** gpu) {
  return get_item(map, rank, which, gpu, &RankView::gpus, "gpu");
}

rankbind_status rankbind_get_nic(const rankbind_map* map, int rank, int which,
                                 const rankbind_nic** nic) {
  return get_item(map, rank, which, nic, &RankView::nics, "nic");
}

rankbind_status rankbind_get_distance(const rankbind_map* map, int a, int b,
                                      rankbind_distance* distance) {
  return guard([&] {
    const rankbind_map& ranks = required(map, "map");
    required(distance, "distance") = distance_between(ranks.at(a).entry, ranks.at(b).entry);
  });
}

rankbind_status rankbind_get_group(const rankbind_map* map, int rank, rankbind_level level,
                                   int* group) {
  return guard([&] { required(group, "group") = find_group(required(map, "map"), rank, level); });
}

rankbind_status rankbind_pack(const rankbind_map* map, const char** text) {
  return guard([&] { required(text, "text") = required(map, "map").packed_self.c_str(); });
}
