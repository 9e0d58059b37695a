// All of the demo's use of rankbind: gather the job's map, and copy out what placement needs.
#include "apps/stencil/job/ranks.hpp"

#include <rankbind_mpi.h>

#include <memory>

#include "apps/stencil/refusal.hpp"

namespace stencil {
namespace {

void check(rankbind_status status) {
  if (status != RANKBIND_OK) {
    throw Refusal(rankbind_last_error());
  }
}

RankResources read_rank(const rankbind_map* map, int rank) {
  const rankbind_rank* info = nullptr;
  check(rankbind_get_rank(map, rank, &info));
  RankResources resources{info->host, info->nvlink_domain, info->bound != 0};
  for (int which = 0; which < info->numa_count; ++which) {
    const rankbind_numa* numa = nullptr;
    check(rankbind_get_numa(map, rank, which, &numa));
    resources.numa.push_back(
        {numa->node, numa->socket, {numa->cpus, numa->cpus + numa->cpu_count}});
  }
  for (int which = 0; which < info->gpu_count; ++which) {
    const rankbind_gpu* gpu = nullptr;
    check(rankbind_get_gpu(map, rank, which, &gpu));
    resources.gpus.push_back({gpu->index, gpu->ordinal, gpu->bus_id, gpu->uuid});
  }
  return resources;
}

}  // namespace

std::vector<RankResources> gather_ranks(MPI_Comm comm) {
  rankbind_map* gathered = nullptr;
  check(rankbind_mpi_gather(comm, &gathered));
  const std::unique_ptr<rankbind_map, decltype(&rankbind_close)> map(gathered, rankbind_close);

  std::vector<RankResources> ranks(rankbind_size(map.get()));
  for (int rank = 0; rank < rankbind_size(map.get()); ++rank) {
    ranks[rank] = read_rank(map.get(), rank);
  }
  return ranks;
}

}  // namespace stencil
