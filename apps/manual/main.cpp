// Run by the build: rankbind_fill KIND OUTPUT TEMPLATE [MORE]
//
// KIND is "completion", "stencil", "selftest" or a command. MORE is the stencil's help, or the end
// that the commands' pages share.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "apps/manual/completion.hpp"
#include "apps/manual/man_page.hpp"
#include "runtime/support/error.hpp"
#include "runtime/support/files.hpp"

namespace rankbind {
namespace {

std::string read_input(const std::string& path) {
  return read_text_file(path, "template", mebibyte);
}

std::string filled(const std::string& path, std::string_view marker, std::string_view content) {
  std::string text = read_input(path);
  const std::size_t at = text.find(marker);
  if (at == std::string::npos) {
    throw InputError("{} lacks the line {}", path, marker);
  }
  return text.replace(at, marker.size(), content);
}

std::string text_for(const std::string& kind, const std::vector<std::string>& inputs) {
  constexpr std::string_view options_marker = "@OPTIONS@\n";
  if (kind == "completion") {
    return filled(inputs.at(0), "# @TABLES@\n", completion_tables());
  }
  if (kind == "stencil") {
    return man_title("rankbind-stencil") +
           filled(inputs.at(0), options_marker, man_verbatim(read_input(inputs.at(1))));
  }
  if (kind == "selftest") {
    return man_title("rankbind-stencil-selftest") + read_input(inputs.at(0));
  }
  const auto* const command = std::ranges::find(commands, kind, &Command::name);
  if (command == commands.end()) {
    throw InputError("there is no command {}", kind);
  }
  return man_opening(*command) + filled(inputs.at(0), options_marker, man_options(*command)) +
         read_input(inputs.at(1));
}

}  // namespace
}  // namespace rankbind

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> words(argv, argv + argc);
    const std::string& output = words.at(2);
    rankbind::write_file(output, rankbind::text_for(words.at(1), {words.begin() + 3, words.end()}));
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "rankbind_fill: %s\n", error.what());
    return EXIT_FAILURE;
  }
}
