#pragma once

#include <stdexcept>

namespace stencil {

// Bad usage or an impossible request. The message names the cause and the cure.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace stencil
