#include "apps/rankbind/command_line.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <algorithm>

#include "apps/rankbind/help.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

[[noreturn]] void refuse_flag(const Command& command, std::string_view flag) {
  const std::string_view bare = flag.substr(0, flag.find('='));
  const std::string_view name = bare.substr(std::min(bare.find_first_not_of('-'), bare.size()));
  std::vector<std::string> names;
  for (const OptionSpec& option : option_table()) {
    if ((option.commands & command.bit) != 0) {
      names.emplace_back(option.name);
    } else if (name == option.name || name == std::string_view(&option.short_flag, 1)) {
      const auto taker = std::ranges::find_if(
          commands, [&](const Command& other) { return (option.commands & other.bit) != 0; });
      throw InputError("{} is an option of `rankbind {}`, not of `rankbind {}`; leave it out", bare,
                       taker->name, command.name);
    }
  }
  const auto meant = closest_word(lower_case(name), names);
  throw InputError("unknown option {}; {}", in_quotes(bare),
                   meant ? fmt::format("did you mean --{}?", *meant)
                         : fmt::format("see `rankbind {} --help`", command.name));
}

// How many of the arguments are rankbind's own. CLI11 never sees the rest, which are the program's.
std::size_t count_own_arguments(const Command& command, const Arguments& arguments) {
  std::size_t count = 0;
  while (count < arguments.size() && arguments[count].starts_with('-') &&
         arguments[count] != "--") {
    const std::string& word = arguments[count++];
    const std::string_view flag =
        std::string_view(word).substr(0, word.starts_with("--") ? word.find('=') : 2);
    const auto table = option_table();
    const auto option = std::ranges::find_if(table, [&](const OptionSpec& candidate) {
      return (candidate.commands & command.bit) != 0 &&
             std::ranges::count(flags_for(candidate), flag) > 0;
    });
    if (option == table.end() && word != "-h" && word != "--help" && word != "--version") {
      refuse_flag(command, word);
    }
    if (word.ends_with('=') && flag.size() + 1 == word.size()) {
      throw InputError("{} has nothing after the '='; give it a value, or leave it out", flag);
    }
    count += option != table.end() && option->takes_next_word() && flag == word ? 1 : 0;
  }
  return std::min(count, arguments.size());
}

}  // namespace

CommandLine parse_command_line(const Command& command, const Arguments& arguments) {
  const auto own_end =
      arguments.begin() + static_cast<std::ptrdiff_t>(count_own_arguments(command, arguments));
  CommandLine line;
  line.operands.assign(own_end + (own_end != arguments.end() && *own_end == "--" ? 1 : 0),
                       arguments.end());

  CLI::App app;
  app.set_version_flag("--version", "");
  std::vector<std::pair<const OptionSpec*, const CLI::Option*>> declared;
  for (const OptionSpec& option : option_table()) {
    const std::string names = join(flags_for(option));
    declared.emplace_back(&option, option.takes_next_word() ? app.add_option(names)->take_all()
                                                            : app.add_flag(names)->take_all());
  }
  try {
    app.parse(Arguments(std::make_reverse_iterator(own_end), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    return {.answer = help_text(command)};
  } catch (const CLI::CallForVersion&) {
    return {.answer = version_text()};
  } catch (const CLI::ParseError& error) {
    throw InputError("{}; see `rankbind {} --help`", error.what(), command.name);
  }
  for (const auto& [option, parsed] : declared) {
    if (parsed->count() > 0) {
      const bool adds_up = option->kind == OptionKind::arguments;
      line.flags[std::string(option->name)] = {
          adds_up ? join(parsed->results(), " ") : parsed->results().back(),
          join(flags_for(*option), " or ")};
    }
  }
  if (!line.operands.empty() && own_end != arguments.begin() &&
      *std::prev(own_end) == "--periodic" &&
      own_end->find_first_not_of("01,") == std::string::npos) {
    throw InputError("--periodic takes its list after '='; write --periodic={}", *own_end);
  }
  if (command.operands.empty() && !line.operands.empty()) {
    throw InputError("`rankbind {}` takes only options, and {} is not one; see its --help",
                     command.name, in_quotes(line.operands.front()));
  }
  return line;
}

}  // namespace rankbind
