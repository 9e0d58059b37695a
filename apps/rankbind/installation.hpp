// This command's own file, and the preload shim that is installed beside it.
#pragma once

#include <string>

#include "runtime/support/environment.hpp"

namespace rankbind {

std::string own_path();

// Whether the shim is there, at a path that the loader would not split.
bool can_preload_shim();

// Puts the shim last in LD_PRELOAD.
void preload_shim(Environment& environment);

// Makes the shim bind the ranks that are started with these variables.
void bind_through_shim(Environment& environment);

}  // namespace rankbind
