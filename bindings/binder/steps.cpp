#include "bindings/binder/steps.hpp"

#include <unistd.h>

#include "bindings/binder/handover.hpp"
#include "bindings/binder/messages.hpp"
#include "runtime/apply/affinity.hpp"
#include "runtime/apply/memory.hpp"
#include "runtime/machine/discovery.hpp"
#include "runtime/planner/given_plans.hpp"
#include "runtime/planner/node_planner.hpp"
#include "runtime/report/json.hpp"
#include "runtime/report/text_reports.hpp"
#include "runtime/support/deadline.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

Machine find_machine_in_time(const Request& request) {
  const Options& options = request.options;
  const auto limit = options.timeout / 2;
  std::optional<Machine> machine =
      with_deadline(limit, [file = options.machine, environment = request.process.environment,
                            with_gpus = options.policy.gpus_per_rank > 0] {
        return find_machine(file, environment, with_gpus);
      });
  if (!machine) {
    throw std::runtime_error(fmt::format("discovery did not finish in {:g} s, half of --timeout",
                                         static_cast<double>(limit.count()) / 1000));
  }
  const CpuSet described = all_cpus(*machine);
  const CpuSet online = online_cpus().value_or(described);
  if (options.machine && !online.includes(described)) {
    throw InputError(
        "--machine {} has CPUs {}, which this host lacks or has offline; describe this host, or "
        "try the other with `rankbind plan`",
        in_quotes(*options.machine), (described - online).to_list());
  }
  return std::move(*machine);
}

// The saved host that holds this rank, if the job has the same shape there.
const HostPlan& matching_host(const Plan& saved, const Launch& launch) {
  const std::vector<PlannedRank> ranks = ranks_in_order(saved);
  if (launch.size.value_or(ranks.size()) != ranks.size() || number(launch.rank) >= ranks.size()) {
    throw InputError("it has {} and the job has {}", count_of(ranks.size(), "rank"),
                     launch.size ? std::to_string(*launch.size) : "more");
  }
  const HostPlan& host = *ranks[number(launch.rank)].host;
  if (host.ranks.size() != launch.local_size || host.ranks[launch.local_rank] != launch.rank) {
    throw InputError("it spreads the ranks over the hosts in another way");
  }
  return host;
}

NodePlan adopt_saved_plan(const Request& request, const Machine& machine, const NodeJob& job) {
  const Plan saved = load_plan(*request.options.plan);
  try {
    const NodePlan& node = *matching_host(saved, request.process.launch).node;
    NodePlan adopted;
    for (std::size_t rank = 0; rank < job.ranks.size(); ++rank) {
      adopted.placements.push_back(
          adopt_placement(machine, job.ranks[rank], node.placements.at(rank)));
    }
    return adopted;
  } catch (const InputError& error) {
    throw InputError(
        "plan {} does not fit this job: {}; make a new one with `rankbind plan --json`",
        in_quotes(*request.options.plan), error.what());
  }
}

// As from `numactl --interleave=all mpirun`. One that an outer rankbind left does not count.
bool has_users_memory_policy(const Request& request) {
  const auto inherited = current_memory_policy();
  return inherited && inherited->policy != MemoryPolicy::none &&
         !request.options.given.contains("memory") &&
         !request.process.environment.contains(bound_variable);
}

}  // namespace

std::optional<Fault> attempt(const std::function<void()>& step) {
  try {
    step();
    return std::nullopt;
  } catch (const InputError& error) {
    return Fault{error.what(), true};
  } catch (const std::exception& error) {
    return Fault{error.what(), false};
  }
}

Warning left_unbound(const Fault& fault) {
  return {fault.message, "until that is mended, the program runs as the launcher placed it"};
}

MachineRecord discover(const Request& request) {
  MachineRecord record;
  record.fault = attempt([&] { record.machine = find_machine_in_time(request); });
  return record;
}

NodePlan plan_for(const Request& request, const Machine& machine, const NodeJob& job) {
  if (request.options.plan) {
    return adopt_saved_plan(request, machine, job);
  }
  NodeJob ordered = job;
  ordered.places = places_for(request.options.local_orders, request.process.launch.rank);
  return plan_node(machine, ordered, request.options.policy);
}

Applied apply_for(const Request& request, const std::optional<Placement>& placement) {
  if (!placement) {
    return {.actual = read_back({})};
  }
  Placement wanted = *placement;
  if (has_users_memory_policy(request)) {
    wanted.memory.policy = MemoryPolicy::none;
  }
  return apply_placement(wanted);
}

void write_report(const Plan& plan, const std::string& file, const Options& options) {
  const std::string text = options.json ? plan_json(plan) : plan_table(plan);
  if (file.empty()) {
    write_all(STDERR_FILENO, text);
  } else if (const auto fault = attempt([&] { write_file(file, text); })) {
    deliver_warnings({"--report: " + fault->message}, options.strict, true);
  }
}

std::vector<std::string> texts_of(const std::vector<Warning>& warnings) {
  return warning_texts({.warnings = warnings});
}

}  // namespace rankbind
