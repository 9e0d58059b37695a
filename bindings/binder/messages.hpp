// What a launch writes, all of it to stderr.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rankbind {

// In one write, so that it cannot be interleaved with another rank's.
void say(std::string_view severity, std::string_view message);

// For a message that other ranks on the node may have too, with no exchange to tell: only the first
// to get here says it. `launch` is equal for those ranks.
void say_once_on_node(std::string_view launch, std::string_view severity, std::string_view message);

// Throws InputError if `strict` and there are any; otherwise says them, if `speak`.
void deliver_warnings(const std::vector<std::string>& warnings, bool strict, bool speak);

}  // namespace rankbind
