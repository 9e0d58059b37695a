#pragma once

#include <string>
#include <vector>

#include "apps/stencil/report/comparison.hpp"
#include "apps/stencil/report/result.hpp"

namespace stencil {

std::string text_of(const Result& result);
std::string text_of(const std::vector<Case>& cases);

// "1.50 GiB"
std::string bytes_text(double bytes);

}  // namespace stencil
