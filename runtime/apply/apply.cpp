#include "runtime/apply/apply.hpp"

#include "runtime/apply/affinity.hpp"
#include "runtime/apply/memory.hpp"

namespace rankbind {
namespace {

bool is_denial(std::error_code error) {
  return error == std::errc::operation_not_permitted || error == std::errc::permission_denied ||
         error == std::errc::function_not_supported;
}

void report_cpu_failure(const Placement& placement, std::error_code error, Applied& applied) {
  if (is_denial(error)) {
    applied.node_warnings.push_back(
        {fmt::format("sched_setaffinity is denied ({}), so CPUs and memory are left unbound",
                     error.message()),
         "allow it in the container's seccomp profile"});
  } else {
    applied.own_warnings.push_back(
        {fmt::format("cannot bind to CPUs {} ({})", placement.cpus.to_list(), error.message()),
         "check that they are online and in the job's cpuset"});
  }
}

void report_memory_failure(const Placement& placement, std::error_code error, Applied& applied) {
  if (is_denial(error)) {
    applied.node_warnings.push_back(
        {fmt::format("set_mempolicy is denied ({}), so memory is placed by first touch",
                     error.message()),
         "give the container CAP_SYS_NICE, or use --memory none"});
  } else {
    applied.own_warnings.push_back({fmt::format("cannot set a memory policy for nodes {} ({})",
                                                placement.memory.nodes.to_list(), error.message()),
                                    "check the job's cpuset.mems, or use --memory none"});
  }
}

}  // namespace

Placement read_back(Placement placement) {
  placement.cpus = thread_cpus().value_or(placement.cpus);
  const auto memory = current_memory_policy();
  // With no policy, pages land beside the cores, so the planned nodes still describe them.
  if (memory && memory->policy != MemoryPolicy::none) {
    placement.memory = *memory;
  } else {
    placement.memory.policy = MemoryPolicy::none;
  }
  return placement;
}

Applied apply_placement(const Placement& placement) {
  Applied applied;
  const std::error_code cpu_error = bind_all_threads(placement.cpus);
  if (cpu_error) {
    report_cpu_failure(placement, cpu_error, applied);
  } else if (const std::error_code error = set_memory_policy(placement.memory)) {
    report_memory_failure(placement, error, applied);
  }
  applied.actual = read_back(placement);
  if (!cpu_error && applied.actual.cpus != placement.cpus) {
    applied.own_warnings.push_back(
        {fmt::format("the kernel granted CPUs {} in place of {}", applied.actual.cpus.to_list(),
                     placement.cpus.to_list()),
         "check that the rest are online and in the job's cpuset"});
  }
  return applied;
}

void change_environment(Environment& environment, const EnvironmentChanges& changes) {
  for (const auto& [name, value] : changes) {
    if (value) {
      environment[name] = *value;
    } else {
      environment.erase(name);
    }
  }
}

}  // namespace rankbind
