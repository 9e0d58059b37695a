#include "apps/manual/man_page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "runtime/support/names.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

// A plain hyphen may be typeset as a dash, which could not be pasted into a shell.
std::string escaped(std::string_view text) {
  std::string roff;
  for (const char letter : text) {
    const bool starts_line = roff.empty() || roff.back() == '\n';
    roff += starts_line && (letter == '.' || letter == '\'') ? "\\&" : "";
    roff += letter == '-' ? "\\-" : letter == '\\' ? "\\e" : std::string(1, letter);
  }
  return roff;
}

std::string synopsis(const Command& command) {
  const std::string rest = fmt::format("[OPTION...] {}", command.operands);
  const std::string name = command.bit == command::exec ? "[exec]" : std::string(command.name);
  return fmt::format(".B rankbind {}\n{}\n", name, escaped(trim(rest)));
}

std::string option_entry(const OptionSpec& option) {
  std::string term = fmt::format("\\fB{}\\fR", escaped(join(flags_for(option), ", ")));
  if (option.kind == OptionKind::optional_value) {
    term += fmt::format("[=\\fI{}\\fR]", option.value_name);
  } else if (option.takes_next_word()) {
    term += fmt::format(" \\fI{}\\fR", option.value_name);
  }
  return fmt::format(".TP\n{}\n{}.\n.br\nVariable: {}\n", term, escaped(option.help),
                     variable_for(option.name));
}

}  // namespace

std::string man_title(std::string_view page) {
  std::string capitals(page);
  std::ranges::transform(page, capitals.begin(), [](unsigned char c) { return std::toupper(c); });
  return fmt::format(".TH {} 1 \"\" \"rankbind {}\"\n.nh\n.ad l\n", capitals, RANKBIND_VERSION);
}

std::string man_opening(const Command& command) {
  if (command.bit != command::exec) {
    const std::string page = fmt::format("rankbind-{}", command.name);
    return man_title(page) + fmt::format(".SH NAME\n{} \\- {}\n.SH SYNOPSIS\n{}", page,
                                         escaped(command.summary), synopsis(command));
  }
  std::vector<std::string> synopses(commands.size());
  std::ranges::transform(commands, synopses.begin(), synopsis);
  return man_title("rankbind") +
         ".SH NAME\nrankbind \\- Give each rank a GPU with the cores, memory and NIC beside it\n"
         ".SH SYNOPSIS\n" +
         join(synopses, ".br\n");
}

std::string man_options(const Command& command) {
  std::string roff;
  std::optional<Topic> topic;
  for (const OptionSpec& option : listed_options(command.bit)) {
    if (option.topic != topic) {
      topic = option.topic;
      roff += fmt::format(".SS {}\n", name_of(option.topic));
    }
    roff += option_entry(option);
  }
  return roff;
}

std::string man_verbatim(std::string_view text) {
  return fmt::format(".nf\n{}\n.fi\n", escaped(trim(text)));
}

}  // namespace rankbind
