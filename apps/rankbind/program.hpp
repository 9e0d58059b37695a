#pragma once

#include <string>
#include <vector>

#include "apps/rankbind/command_line.hpp"
#include "pmix/process.hpp"

namespace rankbind {

// Null-terminated, and pointing into `words`.
std::vector<char*> as_argv(const Arguments& words);

// Replaces this process. If that fails, it says why and returns 126 or 127, as a shell would.
int run_program(const Process& process, const std::string& file, const Arguments& arguments,
                const Environment& environment);

}  // namespace rankbind
