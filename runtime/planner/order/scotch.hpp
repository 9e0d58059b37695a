#pragma once

#include <optional>

#include "runtime/planner/order/top_down.hpp"

namespace rankbind {

// Scotch's partition, whose parts are only close to `sizes`; nothing if Scotch fails. Each seed
// gives one fixed result. Starts no thread, and leaves Scotch's global random state alone.
std::optional<Groups> scotch_parts(const Traffic& traffic, const Sizes& sizes, int seed);

}  // namespace rankbind
