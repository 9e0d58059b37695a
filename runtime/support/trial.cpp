#include "runtime/support/trial.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "runtime/support/files.hpp"

namespace rankbind {
namespace {

[[noreturn]] void run_child(const std::function<void()>& task, int verdict) noexcept {
  // Where the standard streams were closed, the pipe may have been given stderr's number.
  verdict = fcntl(verdict, F_DUPFD, STDERR_FILENO + 1);
  close(STDERR_FILENO);
  prctl(PR_SET_DUMPABLE, 0);
  for (const int fault : {SIGABRT, SIGBUS, SIGFPE, SIGSEGV}) {
    std::signal(fault, SIG_DFL);
  }
  task();
  _exit(write_all(verdict, "y") ? EXIT_SUCCESS : EXIT_FAILURE);
}

}  // namespace

// The verdict comes by pipe, because a process that ignores SIGCHLD gets no exit status.
bool would_crash(const std::function<void()>& task) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    return false;
  }
  const FileDescriptor verdict(ends[0]);
  const pid_t child = fork();
  if (child == 0) {
    run_child(task, ends[1]);
  }
  close(ends[1]);
  if (child < 0) {
    return false;
  }
  char survived = '\0';
  while (read(verdict.get(), &survived, 1) < 0 && errno == EINTR) {
  }
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  return survived == '\0';
}

}  // namespace rankbind
