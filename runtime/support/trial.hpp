#pragma once

#include <functional>

namespace rankbind {

// Whether `task` crashes, found by running it in a silent child process. For libraries that answer
// damaged input with a failed assertion or a wild pointer.
bool would_crash(const std::function<void()>& task);

}  // namespace rankbind
