// `rankbind run`: arrange the job, then become its launcher. So signals, the standard streams and
// the exit status need no passing on.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "apps/rankbind/commands.hpp"
#include "apps/rankbind/dry_run.hpp"
#include "apps/rankbind/program.hpp"
#include "bindings/binder/messages.hpp"
#include "bindings/binder/steps.hpp"
#include "runtime/options/option_table.hpp"
#include "runtime/report/exports.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

namespace fs = std::filesystem;

// Linux allows one argument 128 KiB.
constexpr std::size_t max_argument_bytes = 128'000;

struct JobLauncher {
  std::string program;
  bool is_srun = false;
};

JobLauncher choose_launcher(const Options& options, const Environment& environment) {
  const std::string program =
      options.launcher.value_or(environment.contains("SLURM_JOB_ID") ? "srun" : "mpirun");
  const std::string name = fs::path(program).filename();
  if (!name.starts_with("srun") && !name.starts_with("mpirun") && !name.starts_with("mpiexec")) {
    throw InputError(
        "--launcher {} is not srun or Open MPI's mpirun; name one of those, or give another "
        "launcher the order with `rankbind plan --export`",
        in_quotes(program));
  }
  return {program, name.starts_with("srun")};
}

// Both take the host of each rank from a file, and bind nothing: a mask that the launcher was asked
// for would be a limit for the rank.
Arguments launcher_words(const JobLauncher& launcher, std::size_t ranks, int host_file) {
  const std::string count = std::to_string(ranks);
  const std::string file = fmt::format("/dev/fd/{}", host_file);
  if (launcher.is_srun) {
    return {launcher.program, "--ntasks=" + count, "--distribution=arbitrary", "--cpu-bind=none",
            "--nodelist=" + file};
  }
  return {launcher.program, "-n",   count,        "--map-by", "seq",
          "--bind-to",      "none", "--hostfile", file};
}

// Other hosts may have neither these variables nor this config file, so every option becomes a
// flag.
Arguments wrapper_words(const Options& options, const DryRun& run) {
  Arguments words{fs::read_symlink("/proc/self/exe"), "exec"};
  for (const OptionSpec& option : option_table()) {
    const auto given = options.given.find(std::string(option.name));
    if (given == options.given.end() || (option.commands & command::exec) == 0) {
      continue;
    }
    std::string value = given->second;
    if (option.name == "config") {
      value = "/dev/null";  // its keys are among the flags, and it stands in for any other file
    } else if (option.kind == OptionKind::path && access(value.c_str(), F_OK) == 0) {
      value = fs::absolute(value);
    }
    words.push_back(fmt::format("--{}={}", option.name, value));
  }
  if (!run.local_orders.empty()) {
    words.push_back("--local-order=" + to_string(run.local_orders));
    if (words.back().size() > max_argument_bytes) {
      throw InputError(
          "--order-gpus needs a longer command line than Linux allows for this many ranks; leave "
          "it out, or launch with `--export hostfile` and `rankbind exec --plan`");
    }
  }
  words.emplace_back("--");
  return words;
}

// A file with no name, which lasts as long as the launcher, however that ends.
int nameless_file(std::string_view content) {
  const FileDescriptor file(memfd_create("rankbind-hosts", MFD_CLOEXEC));
  const int inherited =
      file && write_all(file.get(), content) ? fcntl(file.get(), F_DUPFD, STDERR_FILENO + 1) : -1;
  if (inherited < 0) {
    throw InputError(
        "cannot keep the host order in memory: {}; use `rankbind plan --export hostfile`",
        error_text(errno));
  }
  return inherited;
}

std::string shell_line(Arguments words) {
  std::ranges::transform(words, words.begin(), shell_word);
  return join(words, " ");
}

}  // namespace

int run_command(const CommandLine& line, const Environment& environment) {
  std::vector<Warning> warnings;
  const Options options = resolve_options(command::run, line.flags, environment, warnings);
  if (line.operands.empty()) {
    throw InputError("no program to run; use `rankbind run -n 4 ./app`, or see its --help");
  }
  const JobLauncher launcher = choose_launcher(options, environment);
  if (!launcher.is_srun && std::ranges::count(line.operands, ":") > 0) {
    throw InputError(
        "mpirun would take the argument ':' for the start of a second program; run one program, "
        "or pass it the ':' from a script");
  }
  const DryRun run = plan_dry_run(options, environment, Detail::ranks_only);
  // Ranks that inherit a misspelt variable report it themselves, but not all of them inherit it.
  warnings.insert(warnings.end(), run.plan.warnings.begin(), run.plan.warnings.end());
  deliver_warnings(texts_of(warnings), options.strict, true);

  const std::string hosts = export_hostfile(run.plan);
  constexpr int shell_descriptor = 9;
  Arguments words = launcher_words(launcher, std::ranges::count(hosts, '\n'),
                                   options.dry_run ? shell_descriptor : nameless_file(hosts));
  for (const Arguments& part :
       {options.launcher_args, wrapper_words(options, run), line.operands}) {
    words.insert(words.end(), part.begin(), part.end());
  }
  if (!options.dry_run) {
    return run_program({.environment = environment}, launcher.program, words, environment);
  }
  const std::vector<std::string_view> names = split(hosts, "\n");
  print(fmt::format(
      "hosts=$(mktemp) && printf '%s\\n' {} >\"$hosts\" && {{\n  rm \"$hosts\"\n  {}\n}} "
      "{}<\"$hosts\"\n",
      shell_line({names.begin(), names.end()}), shell_line(words), shell_descriptor));
  return EXIT_SUCCESS;
}

}  // namespace rankbind
