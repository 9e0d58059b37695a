// The whole job's plan, made before any rank exists. Every host is taken to be the one machine.
#pragma once

#include "runtime/options/options.hpp"

namespace rankbind {

struct DryRun {
  Machine machine;
  RankLimits limits;  // of every rank
  Plan plan;
  bool several_hosts = false;
};

// Throws InputError.
DryRun plan_dry_run(const Options& options, const Environment& environment);

NodeJob node_job(const DryRun& run, std::size_t ranks);

}  // namespace rankbind
