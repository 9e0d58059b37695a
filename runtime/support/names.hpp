#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "runtime/support/text.hpp"

namespace rankbind {

// An enum that users read or write declares its words once, in the order of its values:
//   constexpr auto words(Colour) { return std::array{"red", "green"}; }

template <typename Enum>
constexpr std::string_view name_of(Enum value) {
  return words(value).at(static_cast<std::size_t>(value));
}

// Ignores letter case and surrounding spaces.
template <typename Enum>
std::optional<Enum> value_named(std::string_view name) {
  const auto all = words(Enum{});
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (lower_case(trim(name)) == lower_case(all[i])) {
      return static_cast<Enum>(i);
    }
  }
  return std::nullopt;
}

// "red, green", for a message.
template <typename Enum>
std::string all_names() {
  const auto all = words(Enum{});
  return join({all.begin(), all.end()}, ", ");
}

}  // namespace rankbind
