#include "pmix/process.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>

#include "runtime/apply/affinity.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/processes.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

// Those of `launchers` that did not start the ancestor, and so came after it.
std::vector<Launcher> added_after(const Starter& ancestor, std::vector<Launcher> launchers) {
  // It runs as root, and hands on the variables of wherever srun was called.
  const bool slurm = !ancestor.arguments.empty() && ancestor.arguments[0].starts_with("slurmstepd");
  if (slurm && launchers.back() == Launcher::slurm) {
    return {Launcher::slurm};
  }
  if (ancestor.environment) {
    for (const Launcher inherited : launchers_in(*ancestor.environment)) {
      std::erase(launchers, inherited);
    }
  }
  return launchers;
}

}  // namespace

std::vector<std::string> arguments_of(int pid) {
  const std::string line = read_kernel_file(fmt::format("/proc/{}/cmdline", pid)).value_or("");
  const auto words = split(line, std::string_view("\0", 1));
  return {words.begin(), words.end()};
}

Process observe_process(int pid, Environment environment, const std::string& program) {
  Process process{.environment = std::move(environment)};
  const std::vector<Launcher> launchers = launchers_in(process.environment);
  Launcher innermost = launchers.empty() ? Launcher::none : launchers.front();
  for (int above = launchers.empty() ? 0 : parent_of(pid); above > 0; above = parent_of(above)) {
    Starter ancestor{above, process_environment(above), arguments_of(above), thread_cpus(above)};
    if (const auto later = added_after(ancestor, launchers); !later.empty()) {
      innermost = later.front();
      process.starter = std::move(ancestor);
      break;
    }
  }
  process.launch = read_launch(innermost, process.environment);
  process.started_directly =
      innermost == Launcher::open_mpi && starts_every_rank(process.environment, program);
  return process;
}

std::string host_name() {
  utsname names{};
  uname(&names);
  const std::string_view full = names.nodename;
  const bool is_address = full.find_first_not_of("0123456789.") == std::string_view::npos;
  return std::string(is_address ? full : full.substr(0, full.find('.')));
}

}  // namespace rankbind
