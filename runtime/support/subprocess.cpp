#include "runtime/support/subprocess.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "runtime/support/files.hpp"
#include "runtime/support/processes.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

using Clock = std::chrono::steady_clock;

// A launcher needs a moment to end its ranks and remove its files.
constexpr std::chrono::seconds time_to_clean_up(5);
constexpr std::chrono::seconds time_to_notice(1);

// Holds back SIGCHLD and the signals that stop a job, so that they can be waited for.
class HeldSignals {
 public:
  HeldSignals() {
    sigemptyset(&held_);
    sigaddset(&held_, SIGCHLD);
    for (const int stop : {SIGHUP, SIGINT, SIGTERM}) {
      struct sigaction action{};
      if (sigaction(stop, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) {
        sigaddset(&held_, stop);
      }
    }
    pthread_sigmask(SIG_BLOCK, &held_, &before_);
    // While SIGCHLD is ignored, the kernel throws a child's status away.
    struct sigaction action{};
    ignored_children_ = sigaction(SIGCHLD, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
    if (ignored_children_) {
      std::signal(SIGCHLD, SIG_DFL);
    }
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() {
    if (ignored_children_) {
      std::signal(SIGCHLD, SIG_IGN);
    }
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

  [[nodiscard]] const sigset_t& before() const { return before_; }

  // A signal that asks to stop, or else 0. It returns soon, since another thread may take SIGCHLD.
  [[nodiscard]] int wait() const {
    const timespec pause{.tv_nsec = 20'000'000};
    const int signal = sigtimedwait(&held_, nullptr, &pause);
    return signal > 0 && signal != SIGCHLD ? signal : 0;
  }

 private:
  sigset_t held_{};
  sigset_t before_{};
  bool ignored_children_ = false;
};

// The child, or 0 if it could not be started.
pid_t spawn(const std::string& file, const Arguments& words, const Environment& environment,
            int out, int err, const sigset_t& mask) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, out, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, err, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &mask);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  const Arguments entries = as_entries(environment);
  pid_t child = 0;
  const int error = posix_spawn(&child, file.c_str(), &files, &attributes, as_argv(words).data(),
                                as_argv(entries).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error == 0 ? child : 0;
}

bool ends_within(pid_t child, std::chrono::seconds time, const HeldSignals& signals) {
  const auto limit = Clock::now() + time;
  while (waitpid(child, nullptr, WNOHANG) == 0) {
    if (Clock::now() >= limit) {
      return false;
    }
    static_cast<void>(signals.wait());
  }
  return true;
}

void end_session(pid_t child, const HeldSignals& signals) {
  // Open MPI 5.0.7's mpirun crashes on a signal while it waits for a host, and leaves a folder that
  // stops a later mpirun. It ends cleanly if its ssh goes first.
  std::vector<int> helpers = processes_in_session(child);
  std::erase(helpers, child);
  for (const int helper : helpers) {
    kill(helper, SIGTERM);
  }
  if (helpers.empty() || !ends_within(child, time_to_notice, signals)) {
    kill(child, SIGTERM);
    static_cast<void>(ends_within(child, time_to_clean_up, signals));
  }
  // Open MPI 4 and 5 give each ssh a process group of its own, and may leave it running.
  for (const int process : processes_in_session(child)) {
    kill(process, SIGKILL);
  }
  waitpid(child, nullptr, 0);
}

std::string content_of(const FileDescriptor& file) {
  std::string content(std::max<off_t>(lseek(file.get(), 0, SEEK_END), 0), '\0');
  content.resize(std::max<ssize_t>(pread(file.get(), content.data(), content.size(), 0), 0));
  return content;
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

Arguments as_entries(const Environment& environment) {
  Arguments entries;
  for (const auto& [name, value] : environment) {
    entries.emplace_back(name).append("=").append(value);
  }
  return entries;
}

std::vector<std::string> path_folders(const Environment& environment) {
  const std::string path = lookup(environment, "PATH").value_or("/bin:/usr/bin") + ":";
  std::vector<std::string> folders;
  for (std::size_t start = 0; start < path.size(); start = path.find(':', start) + 1) {
    const std::string folder = path.substr(start, path.find(':', start) - start);
    folders.push_back(folder.empty() ? "." : folder);
  }
  return folders;
}

std::optional<std::filesystem::path> find_program(const std::string& name,
                                                  const std::vector<std::string>& folders) {
  const bool is_path = name.find('/') != std::string::npos;
  for (const std::string& folder : is_path ? std::vector<std::string>{""} : folders) {
    std::filesystem::path file = std::filesystem::path(folder) / name;
    if (std::error_code error; access(file.c_str(), X_OK) == 0 && is_regular_file(file, error)) {
      return file;
    }
  }
  return std::nullopt;
}

// The output goes to files, not pipes, which a lingering ssh could hold open.
Captured capture(const Arguments& words, const Environment& environment,
                 std::chrono::milliseconds limit, const std::function<void()>& on_stop) {
  const auto file = find_program(words.front(), path_folders(environment));
  const FileDescriptor out(memfd_create("out", MFD_CLOEXEC));
  const FileDescriptor err(memfd_create("err", MFD_CLOEXEC));
  const HeldSignals signals;
  const pid_t child = file && out && err
                          ? spawn(*file, words, environment, out.get(), err.get(), signals.before())
                          : 0;
  if (child == 0) {
    return {};
  }
  const auto deadline = Clock::now() + limit;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (const int stop = signals.wait(); stop != 0 || Clock::now() > deadline) {
      end_session(child, signals);
      if (stop != 0 && on_stop) {
        on_stop();
      }
      if (stop != 0) {
        raise(stop);  // delivered once the signals are let go
      }
      return {.timed_out = true, .out = content_of(out), .err = content_of(err)};
    }
  }
  return {.succeeded = status == 0, .out = content_of(out), .err = content_of(err)};
}

}  // namespace rankbind
