#include "runtime/network/key_values.hpp"

#include <algorithm>

#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

std::string_view take(std::string_view& rest, std::size_t length) {
  const std::string_view taken = rest.substr(0, length);
  rest = trim(rest.substr(taken.size()));
  return taken;
}

std::string_view take_value(std::string_view& rest) {
  if (rest.starts_with('"')) {
    if (const std::size_t close = rest.find('"', 1); close != std::string_view::npos) {
      return take(rest, close + 1).substr(1, close - 1);
    }
  }
  // A space ends the value, except in brackets or between a comma and more of the list.
  bool in_brackets = false;
  std::size_t end = 0;
  for (; end < rest.size(); ++end) {
    in_brackets = rest[end] == '[' || (in_brackets && rest[end] != ']');
    if ((rest[end] == ' ' || rest[end] == '\t') && !in_brackets) {
      const std::size_t next = std::min(rest.find_first_not_of(" \t", end), rest.size());
      const std::size_t stop = rest.find_first_of(" \t,=", next);
      if (rest[end - 1] != ',' || (stop != std::string_view::npos && rest[stop] == '=')) {
        break;
      }
      end = next - 1;
    }
  }
  return take(rest, end);
}

}  // namespace

std::vector<KeyValue> key_values_in(std::string_view line) {
  std::vector<KeyValue> words;
  for (std::string_view rest = trim(line); !rest.empty();) {
    KeyValue word{.key = take(rest, rest.find_first_of(" \t="))};
    if (rest.starts_with('=')) {
      take(rest, 1);
      word.value = take_value(rest);
    }
    words.push_back(word);
  }
  return words;
}

}  // namespace rankbind
