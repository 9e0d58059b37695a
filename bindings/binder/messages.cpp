#include "bindings/binder/messages.hpp"

#include <unistd.h>

#include <chrono>
#include <thread>

#include "pmix/node_token.hpp"
#include "runtime/support/error.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {

void say(std::string_view severity, std::string_view message) {
  write_all(STDERR_FILENO, fmt::format("rankbind: {}: {}\n", severity, message));
}

void say_once(const Process& process, std::string_view severity, std::string_view message) {
  if (process.launch.local_size == 1) {
    say(severity, message);
    return;
  }
  const int starter = process.starter ? process.starter->pid : 0;
  const NodeToken token(fmt::format("{} {} {}", process.launch.job, starter, message));
  if (token.was_already_held()) {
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
