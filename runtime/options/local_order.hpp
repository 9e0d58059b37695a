// The value of --local-order, by which `rankbind run` tells each host how to permute its
// placements.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/support/ids.hpp"

namespace rankbind {

struct LocalOrder {
  std::vector<std::size_t> permutation;  // as NodeJob::permutation
  std::vector<Rank> ranks;               // those whose hosts it is for; none stands for all
};

// "0,2,1,3", or several that each name their ranks: "0,2,1@0,1,2/1,0@3,4". Throws InputError,
// which says only what is expected.
std::vector<LocalOrder> parse_local_orders(std::string_view text);

std::string to_string(const std::vector<LocalOrder>& orders);

// That of the first order that is for `rank`; none if no order is.
std::vector<std::size_t> permutation_for(const std::vector<LocalOrder>& orders, Rank rank);

}  // namespace rankbind
