// The answers to --help and --version.
#pragma once

#include <string>

#include "apps/rankbind/command_table.hpp"

namespace rankbind {

std::string help_text(const Command& command);

// The release, the libraries that it was built against, and its optional features.
std::string version_text();

}  // namespace rankbind
