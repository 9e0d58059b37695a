#include "apps/rankbind/program.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "bindings/binder/messages.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

constexpr int exit_cannot_run = 126;
constexpr int exit_not_found = 127;

std::string advice(const std::string& file, int error) {
  std::vector<std::string> names;
  names.reserve(commands.size());
  for (const Command& command : commands) {
    names.emplace_back(command.name);
  }
  if (const auto meant = closest_word(file, names); meant && error == ENOENT) {
    return fmt::format("for `rankbind {}`, put that word first", *meant);
  }
  return error == ENOENT ? "check its name, the PATH and any #! line"
                         : "check that it is executable";
}

}  // namespace

std::vector<char*> as_argv(const Arguments& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) {
    pointers.push_back(const_cast<char*>(word.c_str()));  // exec does not write to them
  }
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<int> inheritable_descriptors() {
  std::vector<int> descriptors;
  for (const std::string& name : list_directory("/proc/self/fd")) {
    const auto descriptor = parse_integer<int>(name);
    if (descriptor && fcntl(*descriptor, F_GETFD) == 0) {
      descriptors.push_back(*descriptor);
    }
  }
  return descriptors;
}

void withhold_other_descriptors(const std::vector<int>& wanted) {
  for (const int descriptor : inheritable_descriptors()) {
    // An empty list means that /proc could not be read.
    if (!wanted.empty() && std::ranges::count(wanted, descriptor) == 0) {
      fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    }
  }
}

int run_program(const Process& process, const std::string& file, const Arguments& arguments,
                const Environment& environment) {
  Arguments entries;
  for (const auto& [name, value] : environment) {
    entries.push_back(fmt::format("{}={}", name, value));
  }
  const std::vector<char*> argv = as_argv(arguments);
  const std::vector<char*> envp = as_argv(entries);
  execvpe(file.c_str(), argv.data(), envp.data());
  const int error = errno;
  // mpirun and srun also look in the working directory, so `mpirun app` keeps working when wrapped.
  const Launcher launcher = process.launch.launcher;
  if (error == ENOENT && file.find('/') == std::string::npos &&
      (launcher == Launcher::open_mpi || launcher == Launcher::slurm)) {
    execvpe(("./" + file).c_str(), argv.data(), envp.data());
  }
  say_once(process, "error",
           fmt::format("cannot run {}: {}; {}", in_quotes(file), error_text(error),
                       advice(file, error)));
  return error == ENOENT || error == ENOTDIR ? exit_not_found : exit_cannot_run;
}

}  // namespace rankbind
