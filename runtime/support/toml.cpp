#include "runtime/support/toml.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "runtime/support/error.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

constexpr int max_depth = 16;
constexpr int max_tables = 20000;

bool is_ascii(char letter) {
  return static_cast<unsigned char>(letter) < 0x80;
}

// Refuses what toml++ 3.3 does not survive; 3.4 has at least the first fault too. It recurses
// without limit over dotted keys and table headers, takes time quadratic in their number, asserts
// on a header or value that starts with the wrong mark, and has undefined behaviour when it asks
// whether some non-ASCII letters are spaces.
class Screen {
 public:
  Screen(std::string_view text, std::string_view name) : text_(text), name_(name) {}

  void check() {
    at_ = text_.starts_with("\xef\xbb\xbf") ? 3 : 0;
    while (at_ < text_.size()) {
      const char letter = text_[at_];
      if (letter == '#') {
        at_ = text_.find('\n', at_);
      } else if (letter == '"' || letter == '\'') {
        skip_string(letter);
      } else {
        check_mark(letter);
        ++at_;
      }
    }
  }

 private:
  [[noreturn]] void refuse(std::string_view problem) const {
    const std::string_view before = text_.substr(0, at_);
    throw InputError("{}, line {}: {}", name_, std::ranges::count(before, '\n') + 1, problem);
  }

  void skip_string(char quote) {
    const std::string fence(text_.substr(at_, 3) == std::string(3, quote) ? 3 : 1, quote);
    at_ += fence.size();
    while (at_ < text_.size() && !text_.substr(at_).starts_with(fence)) {
      if (text_[at_] == '\n' && fence.size() == 1) {
        refuse("a string is not closed; add its closing quote");
      }
      if (text_[at_] == '\\' && quote == '"') {
        const std::size_t next = text_.find_first_not_of(" \t\r\n", ++at_);
        if (next != std::string_view::npos && !is_ascii(text_[next])) {
          refuse("a backslash comes before a non-ASCII character; remove or double the backslash");
        }
      }
      ++at_;
    }
    // Up to two quotes may stand just inside a closing fence.
    const std::size_t longest = at_ + (fence.size() == 3 ? 5 : 1);
    at_ = std::min(text_.substr(0, longest).find_first_not_of(quote, at_), longest);
  }

  void check_mark(char letter) {
    if (!is_ascii(letter)) {
      refuse(
          "a non-ASCII character stands outside quotes; retype the line with straight quotes and "
          "plain spaces");
    }
    if (letter == '[' || letter == '{') {
      open_bracket(letter);
    } else if (letter == ']' || letter == '}') {
      close_bracket(letter);
    } else if (letter == '.') {
      count_table();
      if (++dots_ >= max_depth) {
        refuse(fmt::format("a key has more than {} parts; shorten it", max_depth));
      }
    } else if (letter == ',' || letter == '=' || letter == '\n') {
      dots_ = 0;
      in_value_ = letter == '=' || (in_value_ && (letter == ',' || !closers_.empty()));
    }
  }

  void count_table() {
    if (++tables_ > max_tables) {
      refuse(fmt::format(
          "over the limit of {} table headers and dots; check that it is the right file",
          max_tables));
    }
  }

  void open_bracket(char letter) {
    if (!in_value_ && closers_.empty()) {
      count_table();
      const std::size_t inside = at_ + (text_.substr(at_).starts_with("[[") ? 2 : 1);
      const std::string_view key_starts =
          "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-\"'";
      const std::size_t first = text_.find_first_not_of(" \t", inside);
      if (letter == '{' || first == std::string_view::npos ||
          key_starts.find(text_[first]) == std::string_view::npos) {
        refuse("this is not a TOML table header; write [name] or [[name]]");
      }
    }
    closers_.push_back(letter == '[' ? ']' : '}');
    if (closers_.size() > max_depth) {
      refuse(fmt::format("brackets nest more than {} deep; close some", max_depth));
    }
  }

  void close_bracket(char letter) {
    if (!closers_.ends_with(letter)) {
      refuse(fmt::format("this '{}' closes nothing; check the brackets before it", letter));
    }
    closers_.pop_back();
  }

  std::string_view text_;
  std::string_view name_;
  std::size_t at_ = 0;
  int tables_ = 0;
  std::string closers_;    // of the brackets that are open
  int dots_ = 0;           // in the present key or value
  bool in_value_ = false;  // past the "=" of a top-level key
};

void lower_keys(toml::node& node, std::string_view name) {
  if (toml::array* const array = node.as_array()) {
    for (toml::node& element : *array) {
      lower_keys(element, name);
    }
  }
  toml::table* const table = node.as_table();
  if (table == nullptr) {
    return;
  }
  std::vector<toml::key> capitalised;
  for (auto&& [key, value] : *table) {
    lower_keys(value, name);
    if (lower_case(key.str()) != key.str()) {
      capitalised.push_back(key);
    }
  }
  for (const toml::key& key : capitalised) {
    toml::key lower(lower_case(key.str()), key.source());
    if (table->contains(lower.str())) {
      throw InputError("{}, line {}: {} is also given in another letter case; use one spelling",
                       name, key.source().begin.line, in_quotes(key.str()));
    }
    // A node keeps its source line only when it is moved as its own type.
    table->at(key.str()).visit(
        [&](auto& value) { table->insert(std::move(lower), std::move(value)); });
    table->erase(key.str());
  }
}

}  // namespace

toml::table parse_toml(std::string_view text, std::string_view name_for_messages) {
  Screen(text, name_for_messages).check();
  try {
    toml::table table = toml::parse(text);
    lower_keys(table, name_for_messages);
    return table;
  } catch (const toml::parse_error& error) {
    throw InputError("{}, line {}: not valid TOML: {}; write key = value, with text in quotes",
                     name_for_messages, error.source().begin.line, in_quotes(error.description()));
  }
}

}  // namespace rankbind
