#include "apps/stencil/report/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

namespace stencil {
namespace {

// Under Open MPI a rank's standard error is always a pipe, so ask where mpirun sends it.
bool someone_is_watching() {
  if (std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr) {
    return isatty(STDERR_FILENO) == 1;
  }
  std::error_code unknown;
  const std::string target =
      std::filesystem::read_symlink(fmt::format("/proc/{}/fd/2", getppid()), unknown);
  return target.starts_with("/dev/pts/") || target.starts_with("/dev/tty");
}

}  // namespace

Progress::Progress(bool wanted) : shown_(wanted && someone_is_watching()) {}

void Progress::show(const std::string& text) {
  if (shown_) {
    std::fprintf(stderr, "\r\x1b[K%s", text.c_str());
  }
}

void Progress::show_count(const char* noun, int done, int total) {
  if (const auto now = std::chrono::steady_clock::now(); shown_ && now >= quiet_until_) {
    quiet_until_ = now + std::chrono::milliseconds(200);
    show(fmt::format("{} {} of {}", noun, done + 1, total));
  }
}

}  // namespace stencil
