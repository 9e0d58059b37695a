#include "runtime/launcher/start.hpp"

#include <algorithm>

#include "runtime/launcher/hydra.hpp"
#include "runtime/launcher/open_mpi.hpp"
#include "runtime/launcher/slurm.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

constexpr const char* mpi_launchers = "mpirun mpiexec orterun oshrun";

// "map-by" from "--map-by=core"; empty for a word that is no option.
std::string_view option_name(std::string_view word) {
  const std::size_t dashes = std::min(word.find_first_not_of('-'), word.size());
  return dashes == 0 ? std::string_view{} : word.substr(dashes, word.find('=') - dashes);
}

// Nothing if it is not known.
std::optional<std::size_t> values_after(Words rest, const OptionSyntax& syntax) {
  const std::string& word = rest.front();
  const std::string_view name = option_name(word);
  if (is_one_of(name, syntax.hides_program)) {
    return std::nullopt;
  }
  if (word.find('=') != std::string::npos || is_one_of(name, syntax.no_value)) {
    return 0;
  }
  if (is_one_of(name, syntax.one_value)) {
    return 1;
  }
  if (is_one_of(name, syntax.name_and_value) && rest.size() > 1) {
    return rest[1].find('=') != std::string::npos ? 1 : 2;
  }
  const bool joined = syntax.joins_short_values && word.size() > 2 &&
                      is_one_of(word.substr(1, 1), syntax.one_value);
  return joined || (rest.size() > 1 && rest[1].starts_with("--")) ? std::optional(0) : std::nullopt;
}

bool runs_one_of(const char* programs, Words command) {
  return rankbind_runs_one_of(programs, as_argv({command.begin(), command.end()}).data()) != 0;
}

// Several MPIs have an mpirun. The file behind the link usually tells whose it is, and saves
// asking.
WayIn way_into_mpirun(Words command, const Environment& environment) {
  std::error_code error;
  const auto file = find_program(command.front(), path_folders(environment));
  const std::filesystem::path real = std::filesystem::canonical(file.value_or(""), error);
  std::string identity = real.filename();
  if (!is_open_mpi(identity) && !is_hydra(identity)) {
    identity = capture({command.front(), "--version"}, environment, std::chrono::seconds(10)).out;
  }
  if (is_open_mpi(identity)) {
    return way_into_open_mpi(command, real, environment);
  }
  return is_hydra(identity) ? way_into_hydra(command) : WayIn{};
}

}  // namespace

// PyTorch's launchers pass their environment on to Python, which the shim can always restart.
bool can_go_in_front(Words command) {
  return runs_one_of(mpi_launchers, command) || runs_one_of("srun", command) ||
         std::ranges::any_of(launcher_table(), [&](const Launcher& launcher) {
           return rankbind_sets_pytorch_variables(&launcher) != 0 &&
                  runs_one_of(launcher.programs, command);
         });
}

WayIn find_way_in(Words command, const Environment& environment) {
  if (runs_one_of(mpi_launchers, command)) {
    return way_into_mpirun(command, environment);
  }
  return runs_one_of("srun", command) ? way_into_srun(command, environment) : WayIn{};
}

std::vector<std::size_t> find_programs(Words command, const OptionSyntax& syntax) {
  std::vector<std::size_t> programs;
  for (std::size_t at = 1; at < command.size(); ++at) {
    if (command[at] == "--") {
      ++at;
    } else if (command[at].starts_with('-')) {
      const auto values = values_after(command.subspan(at), syntax);
      if (!values) {
        return {};
      }
      at += *values;
      continue;
    }
    if (at == command.size() || command[at] == ":") {
      return {};
    }
    programs.push_back(at);
    while (at < command.size() && command[at] != ":") {
      ++at;
    }
  }
  return programs;
}

bool has_option(Words words, std::string_view options) {
  return std::ranges::any_of(
      words, [&](const std::string& word) { return is_one_of(option_name(word), options); });
}

OrderedLauncher choose_ordered_launcher(const std::optional<std::string>& name,
                                        const Environment& environment) {
  const std::string program = name.value_or(is_in_slurm_job(environment) ? "srun" : "mpirun");
  if (base_name(program).starts_with("srun")) {
    return {program, srun_order_options};
  }
  if (base_name(program).starts_with("mpirun") || base_name(program).starts_with("mpiexec")) {
    return {program, open_mpi_order_options};
  }
  throw InputError(
      "--launcher {} is not srun or Open MPI's mpirun; name one of those, or give another "
      "launcher the order with `rankbind plan --export`",
      in_quotes(program));
}

}  // namespace rankbind
