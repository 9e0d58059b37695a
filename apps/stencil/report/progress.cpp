#include "apps/stencil/report/progress.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

namespace stencil {
namespace {

// Under Open MPI 4 and 5 a rank's standard error is always a pipe, and version 5 passes on only
// whole lines. So this opens mpirun's own.
int open_terminal() {
  if (std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr) {
    return isatty(STDERR_FILENO) == 1 ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
  }
  std::error_code unknown;
  const std::string target =
      std::filesystem::read_symlink(fmt::format("/proc/{}/fd/2", getppid()), unknown);
  if (!target.starts_with("/dev/pts/") && !target.starts_with("/dev/tty")) {
    return -1;
  }
  std::signal(SIGTTOU, SIG_IGN);  // a rank is not in the terminal's foreground
  return open(target.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC);
}

}  // namespace

Progress::Progress(bool wanted) : terminal_(wanted ? open_terminal() : -1) {}

Progress::~Progress() {
  if (terminal_ >= 0) {
    show("");
    close(terminal_);
  }
}

void Progress::show(const std::string& text) const {
  if (terminal_ >= 0) {
    dprintf(terminal_, "\r\x1b[K%s", text.c_str());
  }
}

void Progress::show_step(int done, int total) {
  if (const auto now = std::chrono::steady_clock::now(); terminal_ >= 0 && now >= quiet_until_) {
    quiet_until_ = now + std::chrono::milliseconds(200);
    show(fmt::format("step {} of {}", done + 1, total));
  }
}

}  // namespace stencil
