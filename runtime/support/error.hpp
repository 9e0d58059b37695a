#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace rankbind {

// Bad usage or input. The message names the source, the value and the cure.
class InputError : public std::runtime_error {
 public:
  template <typename... Args>
  explicit InputError(fmt::format_string<Args...> message, Args&&... args)
      : std::runtime_error(fmt::format(message, std::forward<Args>(args)...)) {}
};

// A compromise or a fault that the job survives.
struct Warning {
  std::string cause;
  std::string cure;

  bool operator==(const Warning&) const = default;
};

inline std::string to_string(const Warning& warning) {
  return warning.cause + "; " + warning.cure;
}

}  // namespace rankbind
