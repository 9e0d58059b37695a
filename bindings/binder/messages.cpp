#include "bindings/binder/messages.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <thread>

#include "runtime/support/error.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {

void say(std::string_view severity, std::string_view message) {
  write_all(STDERR_FILENO, fmt::format("rankbind: {}: {}\n", severity, message));
}

// The ranks race for a name in the abstract socket namespace, which leaves no file behind. Nothing
// listens on it or is read from it.
void say_once_on_node(std::string_view launch, std::string_view severity,
                      std::string_view message) {
  const std::size_t hash = std::hash<std::string>{}(fmt::format("{} {}", launch, message));
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(address.sun_path + 1, "rankbind-{}-{:x}", getuid(), hash);
  const FileDescriptor token(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (bind(token.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
      errno == EADDRINUSE) {
    return;
  }
  say(severity, message);
  // Holds the name until the slower ranks have tried it.
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
}

void deliver_warnings(const std::vector<std::string>& warnings, bool strict, bool speak) {
  if (strict && !warnings.empty()) {
    throw InputError("{} (stopped by --strict)", join(warnings, "\nrankbind: error: "));
  }
  for (const std::string& warning : speak ? warnings : std::vector<std::string>{}) {
    say("warning", warning);
  }
}

}  // namespace rankbind
