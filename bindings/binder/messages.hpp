// What a launch writes, all of it to stderr.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pmix/process.hpp"

namespace rankbind {

// In one write, so that it cannot be interleaved with another rank's.
void say(std::string_view severity, std::string_view message);

// For a message that other ranks on the node may have too, with no exchange to tell: only the first
// to get here says it.
void say_once(const Process& process, std::string_view severity, std::string_view message);

// Throws InputError if `strict` and there are any; otherwise says them, if `speak`.
void deliver_warnings(const std::vector<std::string>& warnings, bool strict, bool speak);

}  // namespace rankbind
