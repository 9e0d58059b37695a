// All of the demo's use of rankbind: gather the job's map, and copy out what placement needs.
#include "apps/stencil/job/ranks.hpp"

#include <rankbind.hpp>
#include <rankbind_mpi.h>

#include "apps/stencil/refusal.hpp"

namespace stencil {
namespace {

RankResources read_rank(const rankbind::Map& map, int rank) {
  const rankbind_rank& info = map[rank];
  RankResources resources{info.host, info.nvlink_domain, info.bound != 0};
  for (int which = 0; which < info.numa_count; ++which) {
    const rankbind_numa& numa = map.numa(rank, which);
    resources.numa.push_back({numa.node, numa.socket, {numa.cpus, numa.cpus + numa.cpu_count}});
  }
  for (int which = 0; which < info.gpu_count; ++which) {
    const rankbind_gpu& gpu = map.gpu(rank, which);
    resources.gpus.push_back({gpu.index, gpu.ordinal, gpu.bus_id, gpu.uuid});
  }
  return resources;
}

}  // namespace

bool has_other_ranks() {
  rankbind_map* opened = nullptr;
  return rankbind_open(&opened) == RANKBIND_OK && rankbind::Map(opened).size() > 1;
}

std::vector<RankResources> gather_ranks(MPI_Comm comm) {
  rankbind_map* gathered = nullptr;
  if (rankbind_mpi_gather(comm, &gathered) != RANKBIND_OK) {
    throw Refusal(rankbind_last_error());
  }
  const rankbind::Map map(gathered);
  std::vector<RankResources> ranks(map.size());
  for (int rank = 0; rank < map.size(); ++rank) {
    ranks[rank] = read_rank(map, rank);
  }
  return ranks;
}

}  // namespace stencil
