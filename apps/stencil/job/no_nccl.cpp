#include <stdexcept>

#include "apps/stencil/job/couriers.hpp"

namespace stencil {

std::unique_ptr<Courier> make_nccl_courier(const World& /*world*/,
                                           const std::vector<Site>& /*sites*/) {
  throw std::logic_error("this build has no NCCL");
}

bool load_nccl() {
  return false;
}

}  // namespace stencil
