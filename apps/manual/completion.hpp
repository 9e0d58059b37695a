#pragma once

#include <string>

namespace rankbind {

// The bash variables that completion.bash describes.
std::string completion_tables();

}  // namespace rankbind
