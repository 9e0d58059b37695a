#pragma once

#include <string>
#include <variant>
#include <vector>

#include "apps/stencil/compare/compare.hpp"
#include "apps/stencil/job/run_options.hpp"

namespace stencil {

struct Help {
  std::string text;
};

using Request = std::variant<RunOptions, CompareOptions, Help>;

// `arguments` leaves out the program's name. Throws Refusal.
Request parse_arguments(std::vector<std::string> arguments);

}  // namespace stencil
