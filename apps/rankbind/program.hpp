#pragma once

#include <string>
#include <vector>

#include "apps/rankbind/command_line.hpp"
#include "pmix/process.hpp"

namespace rankbind {

// Null-terminated, and pointing into `words`.
std::vector<char*> as_argv(const Arguments& words);

// The descriptors that the program would inherit.
std::vector<int> inheritable_descriptors();

// Keeps all but `wanted` from the program. PMIx 5, for one, leaves a file open.
void withhold_other_descriptors(const std::vector<int>& wanted);

// Replaces this process. If that fails, it says why and returns 126 or 127, as a shell would.
int run_program(const Process& process, const std::string& file, const Arguments& arguments,
                const Environment& environment);

}  // namespace rankbind
