#include "apps/rankbind/help.hpp"

#include <fmt/format.h>

#include <optional>

#include "runtime/support/names.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

std::string help_line(std::string_view term, std::string_view meaning) {
  return fmt::format("  {:<26} {}\n", term, meaning);
}

}  // namespace

std::string help_text(const Command& command) {
  const std::string usage =
      fmt::format("Usage: rankbind {} [OPTION...] {}", command.name, command.operands);
  std::string text = fmt::format("{}\n{}.\n", trim(usage), command.summary);
  std::optional<Topic> topic;
  for (const OptionSpec& option : listed_options(command.bit)) {
    if (option.topic != topic) {
      topic = option.topic;
      text += fmt::format("\n{}:\n", name_of(option.topic));
    }
    const std::string value = option.kind == OptionKind::optional_value
                                  ? fmt::format("[={}]", option.value_name)
                                  : fmt::format(" {}", option.value_name);
    text += help_line(join(flags_for(option), ", ") + value, option.help);
  }
  if (command.bit == command::exec) {
    text += "\nCommands, each with its own --help:\n";
    for (const Command& other : commands) {
      text += help_line(fmt::format("rankbind {}", other.name), other.summary);
    }
  }
  return text +
         "\nEach option is also a variable (RANKBIND_GPUS_PER_RANK) and a key in the config "
         "file.\n`rankbind --version` names the libraries and optional features of this build.\n";
}

std::string version_text() {
  return
#include "rankbind_version.inc"
      ;
}

}  // namespace rankbind
