#include "apps/stencil/compare/compare.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <set>
#include <system_error>

#include "apps/stencil/compare/shell.hpp"
#include "apps/stencil/refusal.hpp"
#include "apps/stencil/report/json.hpp"
#include "apps/stencil/report/plot.hpp"
#include "apps/stencil/report/progress.hpp"
#include "apps/stencil/report/text.hpp"

namespace stencil {
namespace {

namespace fs = std::filesystem;

// A partitioned run is launched like a bound one, unless it has a launcher of its own.
std::string launcher_for(const CompareOptions& options, Mode mode, const fs::path& self) {
  if (const std::string& given = options.launchers.at(static_cast<std::size_t>(mode));
      !given.empty()) {
    return given;
  }
  if (mode == Mode::partitioned) {
    return launcher_for(options, Mode::bound, self);
  }
  const std::string mpirun = fmt::format("mpirun --bind-to none -np {}", options.ranks);
  const fs::path sibling = self.parent_path() / "rankbind";
  return mode == Mode::unbound
             ? mpirun
             : mpirun + " " + (fs::exists(sibling) ? shell_word(sibling) : "rankbind");
}

std::string command_for(const CompareOptions& options, const Problem& problem, Mode mode) {
  const fs::path self = fs::read_symlink("/proc/self/exe");
  const Settings& settings = options.settings;
  const GpuDomains domains =
      mode == Mode::partitioned ? settings.gpu_domains : GpuDomains{.wanted = false};
  return fmt::format(
      "{} {} --json --operator {} --size {} --halo-width {} --steps {} --device {} --transport {} "
      "--subdomains {} --gpu-domains {} --min-seconds {}",
      launcher_for(options, mode, self), shell_word(self), name_of(problem.op), size_text(problem),
      problem.halo_width, settings.steps, name_of(settings.device),
      name_of(mode == Mode::mig ? Transport::automatic : settings.transport),
      name_of(mode >= Mode::partitioned ? Granularity::domain : Granularity::rank), domains.text(),
      settings.min_seconds ? std::to_string(*settings.min_seconds) : "auto");
}

// A launcher's warnings would come again with every run, so each is passed on once.
Result launch(const std::string& command, Mode mode, Progress& progress,
              std::set<std::string>& warnings) {
  const Finished run = run_in_shell(command);
  const auto warn = [&](const std::string& text) {
    if (!text.empty() && warnings.insert(text).second) {
      progress.show("");
      fmt::print(stderr, "{}", text);
    }
  };
  warn(run.errors);
  if (const auto result = find_result(run.output); result && run.status == 0) {
    if (mode == Mode::unbound && result->bound) {
      warn(
          "rankbind-stencil: warning: rankbind bound the unbound runs too; put "
          "`env RANKBIND_OFF=1` before their launcher with --unbound\n");
    } else if (mode == Mode::bound && !result->bound) {
      warn(
          "rankbind-stencil: warning: rankbind did not bind the bound runs; check --bound, and "
          "that RANKBIND_OFF is not set\n");
    }
    return *result;
  }
  const std::string message = fmt::format(
      "the {0} run ended with status {1} and no result; --{0} sets its launcher. It was: {2}",
      name_of(mode), run.status, command);
  if (run.status == 2 || run.status == 126 || run.status == 127) {
    throw Refusal(message);
  }
  throw std::runtime_error(message);
}

// Each repeat starts with another mode, so that drift in the machine favours none.
void measure(const CompareOptions& options, std::vector<Case>& cases) {
  Progress progress(true);
  std::set<std::string> warnings;
  const std::size_t mode_count = modes.size() - (options.launchers.back().empty() ? 1 : 0);
  static_assert(modes.back() == Mode::mig);
  const std::size_t runs_a_case = options.repeats * mode_count;
  for (const Problem& problem : options.problems) {
    Case each{problem};
    std::set<std::string> checksums;
    for (std::size_t run = 0; run < runs_a_case; ++run) {
      const std::size_t which = (run + run / mode_count) % mode_count;
      const Mode mode = modes.at(which);
      progress.show(fmt::format("run {} of {}: {}, {}", cases.size() * runs_a_case + run + 1,
                                options.problems.size() * runs_a_case, size_text(problem),
                                name_of(mode)));
      each.runs.at(which).push_back(
          launch(command_for(options, problem, mode), mode, progress, warnings));
      checksums.insert(each.runs.at(which).back().checksum);
      if (checksums.size() > 1) {
        throw std::runtime_error(
            fmt::format("runs of {} gave different checksums, {}; the last was {}",
                        size_text(problem), fmt::join(checksums, " and "), name_of(mode)));
      }
    }
    cases.push_back(each);
  }
}

// Checked before the runs, which may take long. Follows links, so that none is replaced.
fs::path plot_path(const std::string& name) {
  std::error_code error;
  fs::path path = fs::weakly_canonical(fs::absolute(name), error);
  if (error || !path.has_filename() ||
      (fs::exists(path, error) && !fs::is_regular_file(path, error)) ||
      !fs::is_directory(path.parent_path(), error) ||
      access(path.parent_path().c_str(), W_OK) != 0) {
    throw Refusal(fmt::format(
        "cannot write the plot to '{}'; give --plot a file in a folder that you can write to",
        name));
  }
  return path;
}

void replace_file(const fs::path& path, const std::string& content) {
  const fs::path partial = path.parent_path() / fmt::format(".rankbind-stencil-{}", getpid());
  std::ofstream file(partial);
  file << content;
  file.close();
  std::error_code error;
  if (file) {
    fs::rename(partial, path, error);
  }
  if (!file || error) {
    fs::remove(partial, error);
    throw std::runtime_error(fmt::format("cannot write the plot to '{}'", path.string()));
  }
}

}  // namespace

void compare(const CompareOptions& options) {
  const fs::path plot = options.plot.empty() ? "" : plot_path(options.plot);
  std::vector<Case> cases;
  const auto report = [&] {
    fmt::print("{}", options.settings.json ? json_of(cases) : text_of(cases));
    if (!plot.empty()) {
      replace_file(plot, plot_of(cases));
    }
  };
  try {
    measure(options, cases);
  } catch (const std::exception&) {
    // The cases that did finish may have taken long.
    if (!cases.empty()) {
      report();
    }
    throw;
  }
  report();
}

}  // namespace stencil
