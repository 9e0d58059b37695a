#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "apps/rankbind/commands.hpp"
#include "bindings/binder/messages.hpp"
#include "bindings/preload/protocol.h"
#include "runtime/options/option_table.hpp"
#include "runtime/support/files.hpp"

namespace rankbind {
namespace {

// For this process alone: the program gets the environment as it was before.
void configure_hwloc() {
  setenv("HWLOC_HIDE_ERRORS", "2", 0);
  // Loading these costs more than all of discovery.
  setenv("HWLOC_PLUGINS_BLACKLIST",
         "hwloc_cuda,hwloc_gl,hwloc_levelzero,hwloc_nvml,hwloc_opencl,hwloc_pci,hwloc_xml_libxml",
         1);
}

int dispatch(Invocation invocation) {
  Arguments& arguments = invocation.arguments;
  const std::string first = arguments.empty() ? "" : arguments.front();
  const auto named = std::ranges::find(commands(), first, &Command::name);
  if (named != commands().end() || first == RANKBIND_RESUME_COMMAND) {
    arguments.erase(arguments.begin());
  }
  if (first == RANKBIND_RESUME_COMMAND) {
    return resume_command(invocation);
  }
  const Command& chosen = named != commands().end() ? *named : commands().front();
  if (chosen.bit == command::exec) {
    return exec_command(chosen, invocation);
  }
  const CommandLine line = parse_command_line(chosen, arguments);
  if (line.answer) {
    print(*line.answer);
    return EXIT_SUCCESS;
  }
  if (chosen.bit == command::check) {
    return check_command(line, invocation.environment);
  }
  if (chosen.bit == command::run) {
    return run_command(line, invocation.environment);
  }
  return (chosen.bit == command::plan ? plan_command : machine_command)(line,
                                                                        invocation.environment);
}

}  // namespace

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) {
    throw InputError("cannot write to standard output: {}; send it somewhere with room",
                     error_text(errno));
  }
}

}  // namespace rankbind

int main(int argc, char** argv) {
  try {
    rankbind::Invocation invocation{argc > 0 ? argv[0] : "rankbind",
                                    {argv + std::min(argc, 1), argv + argc},
                                    rankbind::current_environment()};
    rankbind::configure_hwloc();
    return rankbind::dispatch(std::move(invocation));
  } catch (const std::exception& error) {
    rankbind::say("error", error.what());
    return rankbind::exit_bad_input;
  }
}
