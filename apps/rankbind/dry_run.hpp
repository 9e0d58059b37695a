// The whole job's plan, made before any rank exists. Every host is taken to be the one machine.
#pragma once

#include "runtime/options/options.hpp"

namespace rankbind {

struct DryRun {
  Machine machine;
  RankLimits limits;  // of every rank
  Plan plan;
  bool several_hosts = false;
  std::vector<LocalOrder> local_orders;  // for the hosts whose places --order-gpus permutes
};

enum class Detail {
  placements,
  // Hosts get no node plan, and the machine is looked at only if the ranks depend on it. So a job
  // can be arranged on a login node that is unlike its hosts.
  ranks_only,
};

// Throws InputError.
DryRun plan_dry_run(const Options& options, const Environment& environment,
                    Detail detail = Detail::placements);

NodeJob node_job(const DryRun& run, std::size_t ranks);

}  // namespace rankbind
