// Divides a list of cores among ranks that all want the same.
#pragma once

#include <vector>

#include "runtime/planner/locality.hpp"

namespace rankbind {

// Shares that differ by one core at most, in all and of each kind, cut at domain and cache
// boundaries where that allows. With more ranks than cores, each gets one core, evenly shared.
std::vector<Indices> split_evenly(const Machine& machine, const Indices& cores, std::size_t ranks);

// Shares that keep to domain boundaries: each rank has a part of one domain, or whole domains.
std::vector<Indices> split_by_domain(const Machine& machine, const Indices& cores,
                                     std::size_t ranks);

// Cuts or extends each share to `count` cores. A short one takes the nearest idle cores that its
// rank is allowed, and stays short if there are none.
void resize_shares(const Machine& machine, const std::vector<CoreSet>& allowed, std::size_t count,
                   std::vector<Indices>& shares);

// Shares of `count` cores, or fewer where they run short. They spread as in split_by_domain, unless
// packing them lets more lie in one domain.
std::vector<Indices> split_by_count(const Machine& machine, const CoreSet& cores, std::size_t ranks,
                                    std::size_t count);

}  // namespace rankbind
