#pragma once

#include <optional>

#include "runtime/support/error.hpp"

namespace rankbind {

// What `read` returns; nothing if it refuses its input.
template <typename Read>
auto unless_refused(Read read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace rankbind
