#pragma once

#include <cstddef>

namespace stencil {

// An enum that users read or write lists its words in an overload of words(), in order.
template <typename Enum>
constexpr const char* name_of(Enum value) {
  return words(value).at(static_cast<std::size_t>(value));
}

}  // namespace stencil
