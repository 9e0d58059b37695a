#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "runtime/support/text.hpp"

namespace rankbind {

// Walks over the lines of a text, counting them for messages:
//   for (Lines lines(text, "hostfile 'h'"); lines.next();) { ... }
class Lines {
 public:
  // Both must outlive the walk.
  Lines(std::string_view text, std::string_view source) : rest_(text), source_(source) {}

  bool next() {
    if (rest_.empty()) {
      return false;
    }
    line_ = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(std::min(line_.size() + 1, rest_.size()));
    ++number_;
    return true;
  }

  [[nodiscard]] std::string_view text() const { return line_; }

  // The line, trimmed and without its comment.
  [[nodiscard]] std::string_view before(std::string_view comment_mark) const {
    return trim(line_.substr(0, line_.find(comment_mark)));
  }

  // "hostfile 'h', line 3".
  [[nodiscard]] std::string where() const { return fmt::format("{}, line {}", source_, number_); }

 private:
  std::string_view rest_;
  std::string_view source_;
  std::string_view line_;
  std::size_t number_ = 0;
};

}  // namespace rankbind
