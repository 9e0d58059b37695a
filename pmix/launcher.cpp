#include "pmix/launcher.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>

#include "pmix/launcher_variables.h"
#include "runtime/support/names.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

static_assert(number(Launcher::slurm) == slurm_row && number(Launcher::none) == launcher_count);

std::optional<std::size_t> optional_count(const Environment& environment, const char* name) {
  const auto text = lookup(environment, name);
  const auto count = text ? parse_integer<unsigned>(*text) : std::nullopt;
  if (text && !count) {
    throw std::runtime_error(fmt::format("{} is {}, which is not a count", name, in_quotes(*text)));
  }
  return count;
}

std::size_t required_count(const Environment& environment, const char* name) {
  if (const auto count = optional_count(environment, name)) {
    return *count;
  }
  throw std::runtime_error(fmt::format("the launcher has not set {}", name));
}

std::size_t slurm_local_size(const Environment& environment) {
  // "4(x2),3": two nodes with four tasks, then one with three.
  const std::string counts = lookup(environment, "SLURM_STEP_TASKS_PER_NODE").value_or("");
  if (auto node = optional_count(environment, "SLURM_NODEID")) {
    for (const std::string_view run : split(counts, ",")) {
      const std::vector<std::string_view> parts = split(run, "(x)");
      const std::size_t nodes =
          parts.size() > 1 ? parse_integer<std::size_t>(parts[1]).value_or(0) : 1;
      if (*node < nodes && !parts.empty()) {
        return parse_integer<std::size_t>(parts[0]).value_or(0);
      }
      *node -= nodes;
    }
  }
  return split(lookup(environment, "SLURM_GTIDS").value_or(""), ",").size();
}

// Flux does not give the count, so a node is taken to be as full as an even spread allows.
std::size_t flux_local_size(const Environment& environment) {
  const std::size_t nodes =
      std::max<std::size_t>(1, required_count(environment, "FLUX_JOB_NNODES"));
  return (required_count(environment, "FLUX_JOB_SIZE") + nodes - 1) / nodes;
}

}  // namespace

std::vector<Launcher> launchers_in(const Environment& environment) {
  std::vector<Launcher> found;
  for (std::size_t row = 0; row < launcher_count; ++row) {
    const auto mark = lookup(environment, launcher_variables[row].mark);
    if (mark && environment.contains(launcher_variables[row].local_rank) &&
        (row != slurm_row || is_special_slurm_step(mark->c_str()) == 0)) {
      found.push_back(static_cast<Launcher>(row));
    }
  }
  return found;
}

Launch read_launch(Launcher launcher, const Environment& environment) {
  if (launcher == Launcher::none) {
    return {};
  }
  const LauncherVariables& names = launcher_variables[number(launcher)];
  Launch launch{.launcher = launcher,
                .job = lookup(environment, names.job).value_or(""),
                .size = optional_count(environment, names.size),
                .local_rank = required_count(environment, names.local_rank)};
  launch.rank =
      static_cast<Rank>(optional_count(environment, names.rank).value_or(launch.local_rank));
  if (launcher == Launcher::slurm) {
    launch.job += "." + environment.at(names.mark);
    launch.local_size = slurm_local_size(environment);
  } else if (launcher == Launcher::flux) {
    launch.local_size = flux_local_size(environment);
  } else {
    launch.local_size = required_count(environment, names.mark);
  }
  if (launch.local_rank >= launch.local_size ||
      (launch.size && number(launch.rank) >= *launch.size)) {
    throw std::runtime_error(fmt::format("{}'s variables disagree: rank {} is local rank {} of {}",
                                         name_of(launcher), number(launch.rank), launch.local_rank,
                                         launch.local_size));
  }
  return launch;
}

std::string identity(const Launch& launch) {
  return fmt::format("{}:{}:{}", number(launch.launcher), launch.job, number(launch.rank));
}

bool starts_every_rank(const Environment& environment, const std::string& program) {
  // Version 4 gives the base name, and version 5 the path.
  const std::filesystem::path command = lookup(environment, "OMPI_COMMAND").value_or("");
  return lookup(environment, "OMPI_NUM_APP_CTX") == "1" && !command.empty() &&
         command.filename() == std::filesystem::path(program).filename();
}

}  // namespace rankbind
