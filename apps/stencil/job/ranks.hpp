#pragma once

#include <mpi.h>

#include <vector>

#include "apps/stencil/job/placement.hpp"

namespace stencil {

// Where every rank runs, however it was started. Collective; throws Refusal on all ranks or none.
std::vector<RankResources> gather_ranks(MPI_Comm comm);

}  // namespace stencil
