#pragma once

#include <vector>

#include "runtime/planner/seating.hpp"

namespace rankbind {

// Each rank's cores, given one wish a rank. A rank that can sit beside its GPU has cores there
// alone; any other has cores in one domain. Within that, the smallest share is as large as it can
// be. With `whole_domains`, ranks that divide evenly over their domains do not straddle them.
std::vector<Indices> share_cores(const Machine& machine, const std::vector<Wish>& wishes,
                                 bool whole_domains);

}  // namespace rankbind
