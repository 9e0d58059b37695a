#include <algorithm>

#include "bindings/binder/messages.hpp"
#include "bindings/binder/steps.hpp"
#include "runtime/planner/given_plans.hpp"
#include "runtime/planner/gpu_lists.hpp"
#include "runtime/planner/node_planner.hpp"
#include "runtime/report/text_reports.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

// Empty where unknown. When Slurm itself binds GPUs to tasks, it lists only the task's own.
IndexSet slurm_step_gpus(const Environment& environment) {
  const auto value = [&](const char* name) { return lookup(environment, name).value_or(""); };
  const IndexSet listed = IndexSet::from_list(value("SLURM_STEP_GPUS")).value_or(IndexSet{});
  return parse_integer<std::size_t>(value("SLURM_GPUS_ON_NODE")) == listed.size() ? listed
                                                                                  : IndexSet{};
}

// The launcher gave this rank its own GPU, and the others cannot know which. So that no two ranks
// take the same cores, all take theirs from a plan that rests only on what they have in common.
void keep_own_gpus(const Request& request, Machine machine, NodeJob& job) {
  const std::size_t self = request.process.launch.local_rank;
  const RankLimits own = job.ranks.at(self);
  for (RankLimits& limits : job.ranks) {
    limits.denied_gpus.clear();
    std::erase_if(limits.variables,
                  [](const auto& variable) { return is_gpu_list_variable(variable.first); });
  }
  machine.links.clear();  // NVML shows each rank only those of its own GPU
  Policy policy = request.options.policy;
  const IndexSet step = slurm_step_gpus(request.process.environment);
  if (!step.empty() && number(step.ids().back()) < machine.gpus.size()) {
    policy.gpus = {step.to_list()};
  }
  const CpuSet cpus = plan_node(machine, job, policy).placements[self].cpus;
  job.ranks[self] = own;
  job.ranks[self].kept_cpus = cpus;
}

JobMap map_of_one(const Launch& launch, MapEntry entry) {
  entry.rank = launch.rank;
  entry.local_rank = launch.local_rank;
  entry.host = host_name();
  const std::size_t least_size = std::max(number(launch.rank) + 1, launch.local_size);
  return {launch.rank, launch.size.value_or(least_size), {std::move(entry)}};
}

// With no exchange no rank knows what the kernel gave the others, so each reports on itself.
void report_on_self(const Request& request, const MapEntry& entry, std::vector<Warning> warnings) {
  const Launch& launch = request.process.launch;
  const std::string& file = *request.options.report;
  const auto node = std::make_shared<NodePlan>(NodePlan{{entry.placement}, std::move(warnings)});
  write_report(
      {.hosts = {{.name = entry.host,
                  .ranks = {launch.rank},
                  .node = node,
                  .first_local_rank = launch.local_rank}}},
      file.empty() || launch.size == 1 ? file : fmt::format("{}.{}", file, number(launch.rank)),
      request.options);
}

}  // namespace

Binding bind_alone(const Request& request) {
  const Launch& launch = request.process.launch;
  MachineRecord found = discover(request);
  NodePlan plan;
  if (found.machine) {
    found.fault = attempt([&] {
      NodeJob job = job_from_own_record(*found.machine, observe_rank(request.process), launch);
      if (!request.options.plan && has_own_gpu_list(request.process)) {
        keep_own_gpus(request, *found.machine, job);
      }
      plan = plan_for(request, *found.machine, job);
    });
  }
  if (found.fault && found.fault->is_bad_input) {
    throw InputError("{}", found.fault->message);
  }
  std::vector<Warning> warnings = request.warnings;
  warnings.insert(warnings.end(), plan.warnings.begin(), plan.warnings.end());
  if (found.fault) {
    warnings.push_back(left_unbound(*found.fault));
  }
  const bool strict = request.options.strict;
  deliver_warnings(texts_of(warnings), strict, launch.local_rank == 0);

  const Applied applied = apply_for(
      request, found.fault ? std::nullopt : std::optional(plan.placements[launch.local_rank]));
  deliver_warnings(texts_of(applied.node_warnings), strict, launch.local_rank == 0);
  deliver_warnings(texts_of(applied.own_warnings), strict, true);

  const Binding binding{
      map_of_one(launch, {.nvlink_domain = found.machine ? found.machine->nvlink_domain : "",
                          .bound = !found.fault,
                          .placement = applied.actual}),
      applied.actual.env};
  if (request.options.report) {
    warnings.insert(warnings.end(), applied.node_warnings.begin(), applied.node_warnings.end());
    warnings.insert(warnings.end(), applied.own_warnings.begin(), applied.own_warnings.end());
    report_on_self(request, binding.map.entries.front(), std::move(warnings));
  }
  return binding;
}

JobMap describe_process(const Request& request) {
  const MachineRecord found = discover(request);
  if (found.fault && found.fault->is_bad_input) {
    throw InputError("{}", found.fault->message);
  }
  if (found.fault) {
    throw std::runtime_error(found.fault->message);
  }
  const RankLimits limits = inherited_limits(observe_rank(request.process));
  Placement placement = describe_unbound(*found.machine, limits);
  placement.memory = read_back(placement).memory;
  return map_of_one(request.process.launch,
                    {.nvlink_domain = found.machine->nvlink_domain, .placement = placement});
}

}  // namespace rankbind
