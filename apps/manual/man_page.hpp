// The parts of the man pages that are generated, as roff.
#pragma once

#include <string>
#include <string_view>

#include "apps/rankbind/command_table.hpp"

namespace rankbind {

std::string man_title(std::string_view page);

// The title, NAME and SYNOPSIS.
std::string man_opening(const Command& command);

std::string man_options(const Command& command);

// `text` with its lines and spaces as they are.
std::string man_verbatim(std::string_view text);

}  // namespace rankbind
