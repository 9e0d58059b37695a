#include "pmix/allocation.hpp"

#include <algorithm>

#include "runtime/apply/affinity.hpp"
#include "runtime/apply/memory.hpp"
#include "runtime/machine/linux_devices.hpp"
#include "runtime/planner/gpu_lists.hpp"
#include "runtime/planner/locality.hpp"
#include "runtime/planner/variables.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

bool mentions_any(std::string_view text, std::initializer_list<std::string_view> words) {
  const std::string lower = lower_case(text);
  return std::ranges::any_of(
      words, [&](std::string_view word) { return lower.find(word) != std::string::npos; });
}

// An option of mpirun, an MCA parameter or a value of either that chooses CPUs. A mapping alone,
// such as `--map-by ppr:4:node`, only chooses hosts and leaves the binding at its default.
bool chooses_cpus(std::string_view word) {
  return mentions_any(word, {"bind-to", "bindto", "binding_policy", "cpu-set", "cpu_set",
                             "cpu-list", "cpu_list", "slot_list", "cpus-per-", "cpus_per_",
                             "rankfile", "rank_file", ":pe=", "pe-list"}) ||
         word == "-rf" || word == "--rf";
}

bool open_mpi_was_asked(const Process& process) {
  for (const auto& [name, value] : process.environment) {
    if ((name.starts_with("OMPI_MCA_") || name.starts_with("PRTE_MCA_")) &&
        (chooses_cpus(name) || (name.ends_with("mapping_policy") && chooses_cpus(value)))) {
      return true;
    }
  }
  // Version 5 shows its options only on mpirun's command line, before the program.
  const std::string command = lookup(process.environment, "OMPI_COMMAND").value_or("");
  const std::string program = command.substr(command.rfind('/') + 1);
  if (program == "taskset" || program == "numactl" || program == "hwloc-bind") {
    return true;
  }
  for (const std::string& word : process.starter->arguments) {
    if (word == program || word.ends_with("/" + program)) {
      break;
    }
    if (chooses_cpus(word)) {
      return true;
    }
  }
  return false;
}

MaskOrigin open_mpi_origin(const Process& process) {
  if (open_mpi_was_asked(process)) {
    return MaskOrigin::requested;
  }
  // A script or taskset between the launcher and rankbind may have changed the mask since.
  const bool untouched_by_version_4 =
      process.started_directly && process.environment.contains("OMPI_MCA_orte_bound_at_launch");
  return untouched_by_version_4 ? MaskOrigin::launcher_default : MaskOrigin::unstated;
}

// Slurm lists the masks of the node's tasks, and together they are the step.
void read_slurm_masks(const Process& process, CpuGrant& grant) {
  // A unit can come first, as in "cores,map_cpu:".
  const std::string type = lookup(process.environment, "SLURM_CPU_BIND_TYPE").value_or("");
  if (type.ends_with("_ldom:")) {
    return;  // the list is of NUMA nodes
  }
  const bool by_map = type.ends_with("map_cpu:");
  const std::string list = lookup(process.environment, "SLURM_CPU_BIND_LIST").value_or("");
  const std::vector<std::string_view> words = split(list, ",");
  std::vector<CpuSet> masks;
  CpuSet step;
  bool written_by_slurm = !by_map;
  for (const std::string_view word : words) {
    const auto mask = by_map ? CpuSet::from_list(word) : CpuSet::from_mask(word);
    if (!mask) {
      return;
    }
    step |= masks.emplace_back(*mask & grant.cpuset);
    written_by_slurm &= word.starts_with("0x") && word.size() == words.front().size();
  }
  if (step.empty()) {
    return;
  }
  // The variables do not say who chose the masks, but Slurm's own begin at the step's first CPU.
  const bool as_slurm_left_it = written_by_slurm && masks.front().contains(step.first()) &&
                                masks[process.launch.local_rank % masks.size()] == grant.mask;
  grant.pool = step;
  grant.origin = as_slurm_left_it ? MaskOrigin::launcher_default : MaskOrigin::requested;
}

// By default Open MPI gives local rank n the n-th core, or else a whole NUMA domain or socket. It
// counts within the cpuset, and takes no notice of taskset.
bool looks_like_open_mpi_default(const Machine& machine, const CpuGrant& grant,
                                 std::size_t local_rank) {
  const Indices cores = cores_in(machine, grant.cpuset).ids();
  const NumaSet domains = domains_of(machine, grant.mask);
  if (domains.empty()) {
    return false;
  }
  const auto is = [&](const CpuSet& cpus) { return grant.mask == (cpus & grant.cpuset); };
  return (local_rank < cores.size() && is(machine.cores[cores[local_rank]].cpus)) ||
         is(domain_cpus(machine, domains.first())) || is(socket_cpus(machine, grant.mask));
}

bool may_use_pool(const Machine& machine, const CpuGrant& grant, std::size_t local_rank) {
  return grant.origin == MaskOrigin::launcher_default ||
         (grant.origin == MaskOrigin::unstated &&
          looks_like_open_mpi_default(machine, grant, local_rank));
}

// Open MPI can bind a rank outside its own taskset. Where the two limits exclude each other, the
// later one stands.
CpuSet own_cpus(const CpuGrant& grant) {
  return grant.mask.intersects(grant.pool) ? grant.mask & grant.pool : grant.mask;
}

RankLimits limits_with(const RankRecord& record, const CpuSet& cpus) {
  return {cpus, record.memory, record.denied_gpus, record.variables};
}

bool slurm_binds_gpus(const Environment& environment) {
  const auto value = [&](const char* name) { return lookup(environment, name).value_or(""); };
  const auto on_node = parse_integer<std::size_t>(value("SLURM_GPUS_ON_NODE"));
  for (const GpuVendor vendor : {GpuVendor::amd, GpuVendor::nvidia, GpuVendor::intel}) {
    if (const std::string list = value(gpu_list_variable(vendor)); on_node && !list.empty()) {
      return split(list, ",").size() < *on_node;
    }
  }
  return environment.contains("SLURM_GPUS_PER_TASK") ||
         mentions_any(value("SLURM_TRES_PER_TASK"), {"gpu"}) ||
         mentions_any(value("SLURM_GPU_BIND") + value("SLURM_TRES_BIND"),
                      {"closest", "map", "mask", "per_task", "single"});
}

}  // namespace

CpuGrant judge_mask(const Process& process, const CpuSet& mask, const CpuSet& cpuset) {
  const Launcher launcher = process.launch.launcher;
  if (launcher == Launcher::none) {
    return {mask, mask, cpuset};
  }
  const bool starter_known =
      process.starter && process.starter->cpus && process.starter->cpus->intersects(cpuset);
  CpuGrant grant{mask, starter_known ? *process.starter->cpus & cpuset : cpuset, cpuset,
                 MaskOrigin::requested};
  if (launcher == Launcher::slurm) {
    grant.pool = cpuset;  // slurmstepd's own mask says nothing of the step
    read_slurm_masks(process, grant);
  } else if (launcher == Launcher::open_mpi && starter_known) {
    grant.origin = open_mpi_origin(process);
  }
  if (grant.mask.includes(grant.pool)) {
    grant.origin = MaskOrigin::launcher_default;
  }
  return grant;
}

RankRecord observe_rank(const Process& process) {
  const CpuSet cpuset = grantable_cpus();
  return {.cpus = judge_mask(process, thread_cpus().value_or(cpuset) | process.openmp_cpus, cpuset),
          .memory = allowed_memory_nodes(),
          .denied_gpus = denied_gpus(),
          .variables = inherited_variables(process.environment)};
}

RankLimits inherited_limits(const RankRecord& record) {
  return limits_with(record, record.cpus.mask);
}

NodeJob job_from_records(const Machine& machine, const std::vector<RankRecord>& records,
                         const Launch& launch) {
  // One mask that is not the default shows that the others only happen to look like it.
  bool widen = true;
  for (std::size_t local_rank = 0; local_rank < records.size(); ++local_rank) {
    widen &= may_use_pool(machine, records[local_rank].cpus, local_rank);
  }
  NodeJob job{.several_hosts = launch.has_several_hosts()};
  for (const RankRecord& record : records) {
    job.ranks.push_back(limits_with(record, widen ? record.cpus.pool : own_cpus(record.cpus)));
  }
  return job;
}

NodeJob job_from_own_record(const Machine& machine, const RankRecord& own, const Launch& launch) {
  if (launch.local_size == 1) {
    return job_from_records(machine, {own}, launch);
  }
  NodeJob job{.ranks = std::vector(std::min(launch.local_size, max_ranks_per_host + 1),
                                   limits_with(own, own.cpus.pool)),
              .several_hosts = launch.has_several_hosts()};
  if (launch.local_rank < job.ranks.size() && !may_use_pool(machine, own.cpus, launch.local_rank)) {
    job.ranks[launch.local_rank].kept_cpus = own_cpus(own.cpus);
  }
  return job;
}

bool has_own_gpu_list(const Process& process) {
  if (process.launch.local_size == 1 || process.started_directly) {
    return false;
  }
  if (process.launch.launcher == Launcher::slurm) {
    return slurm_binds_gpus(process.environment);
  }
  if (!process.starter || !process.starter->environment) {
    return false;
  }
  // A short list that the launcher's own process lacks was set for this rank, by a script say.
  return std::ranges::any_of(process.environment, [&](const auto& variable) {
    const auto& [name, list] = variable;
    return is_gpu_list_variable(name) && split(list, ",").size() < process.launch.local_size &&
           lookup(*process.starter->environment, name) != list;
  });
}

}  // namespace rankbind
