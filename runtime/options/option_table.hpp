// Each option, declared once for its flag, its RANKBIND_ variable and its key in a config file.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "runtime/options/options.hpp"

namespace rankbind {

// The commands that take an option, as bits.
namespace command {
constexpr unsigned exec = 1;
constexpr unsigned plan = 2;
constexpr unsigned machine = 4;
constexpr unsigned run = 8;
constexpr unsigned check = 16;
}  // namespace command

enum class OptionKind {
  value,
  path,           // in a config file, relative to that file
  arguments,      // as a flag it may be repeated, and the values add up
  flag,           // takes no value, or a yes or no after '='
  optional_value  // takes a value only after '='
};

struct OptionSpec {
  std::string_view name;
  OptionKind kind;
  std::string_view value_name;
  unsigned commands;
  std::string_view help;
  // Throws InputError, which says only what is expected.
  void (*set)(Options&, std::string_view);
  char short_flag = '\0';
};

std::span<const OptionSpec> option_table();

// "RANKBIND_GPUS_PER_RANK" for "gpus-per-rank".
std::string variable_for(std::string_view option);

}  // namespace rankbind
