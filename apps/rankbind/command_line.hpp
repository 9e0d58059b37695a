#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/options/settings.hpp"

namespace rankbind {

using Arguments = std::vector<std::string>;

struct Command {
  std::string_view name;
  unsigned bit;               // in OptionSpec::commands
  std::string_view operands;  // for the usage line; empty if it takes none
  std::string_view summary;
};

std::span<const Command> commands();

struct CommandLine {
  Settings flags;
  Arguments operands;                 // all from the first that is not an option, untouched
  std::optional<std::string> answer;  // to --help or --version
};

// Throws InputError.
CommandLine parse_command_line(const Command& command, const Arguments& arguments);

}  // namespace rankbind
