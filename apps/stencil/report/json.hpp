#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "apps/stencil/report/comparison.hpp"
#include "apps/stencil/report/result.hpp"

namespace stencil {

std::string json_of(const Result& result);
std::string json_of(const std::vector<Case>& cases);

// The result among whatever else a launcher has printed; nothing if there is none.
std::optional<Result> find_result(std::string_view output);

}  // namespace stencil
