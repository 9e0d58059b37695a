#include "apps/rankbind/dry_run.hpp"

#include <map>

#include "pmix/allocation.hpp"
#include "runtime/machine/discovery.hpp"
#include "runtime/network/host_list.hpp"
#include "runtime/planner/node_planner.hpp"
#include "runtime/planner/variables.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

// This process's own CPUs and devices say nothing about another machine or other hosts.
RankLimits limits_for(const Options& options, const Machine& machine,
                      const Environment& environment) {
  if (options.machine || options.hosts) {
    return {.cpus = all_cpus(machine), .variables = inherited_variables(environment)};
  }
  return inherited_limits(observe_rank({.environment = environment}));
}

}  // namespace

NodeJob node_job(const DryRun& run, std::size_t ranks) {
  if (ranks > max_ranks_per_host) {
    throw InputError("{} ranks on one host is over the limit of {}; give more --hosts", ranks,
                     max_ranks_per_host);
  }
  return {std::vector(ranks, run.limits), run.several_hosts};
}

DryRun plan_dry_run(const Options& options, const Environment& environment) {
  DryRun run{.machine =
                 find_machine(options.machine, environment, options.policy.gpus_per_rank > 0)};
  run.limits = limits_for(options, run.machine, environment);
  const std::vector<std::string> hosts =
      options.hosts ? expand_host_list(*options.hosts) : std::vector{host_name()};
  const std::size_t ranks = options.ranks.value_or(
      hosts.size() * natural_rank_count(run.machine, run.limits, options.policy));
  if (ranks < hosts.size()) {
    throw InputError("-n {} is too few for {}; list fewer", ranks, count_of(hosts.size(), "host"));
  }
  run.several_hosts = hosts.size() > 1;
  std::map<std::size_t, std::shared_ptr<const NodePlan>> by_size;
  unsigned next = 0;
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    const std::size_t count = (ranks / hosts.size()) + (i < ranks % hosts.size() ? 1 : 0);
    auto& node = by_size[count];
    if (!node) {
      node =
          std::make_shared<NodePlan>(plan_node(run.machine, node_job(run, count), options.policy));
    }
    HostPlan& host = run.plan.hosts.emplace_back(HostPlan{.name = hosts[i], .node = node});
    while (host.ranks.size() < count) {
      host.ranks.push_back(Rank{next++});
    }
  }
  return run;
}

}  // namespace rankbind
