// A running process, with what started it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pmix/launcher.hpp"
#include "runtime/support/id_set.hpp"

namespace rankbind {

// The launcher's own process on this node: mpirun, orted, slurmstepd and the like.
struct Starter {
  int pid = 0;
  std::optional<Environment> environment;  // where this user may read it
  std::vector<std::string> arguments;
  std::optional<CpuSet> cpus;
};

struct Process {
  Environment environment;
  Launch launch;
  std::optional<Starter> starter;  // none with no launcher, or where a PID namespace hides it
  bool started_directly = false;   // see starts_every_rank
  CpuSet openmp_cpus;  // those that an OpenMP runtime has since taken out of this thread's mask
};

// Where launchers nest, the innermost is the one whose variables the nearest ancestor lacks.
// `program` is the name that the process was started by. Throws std::runtime_error as read_launch.
Process observe_process(int pid, Environment environment, const std::string& program);

std::vector<std::string> arguments_of(int pid);

// As launchers write it: up to the first dot, unless it is an IP address.
std::string host_name();

}  // namespace rankbind
