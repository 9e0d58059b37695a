#pragma once

#include <mpi.h>

#include <vector>

#include "apps/stencil/job/placement.hpp"

namespace stencil {

// Where every rank runs, however it was started. Collective; throws Refusal on all ranks or none.
std::vector<RankResources> gather_ranks(MPI_Comm comm);

// Whether a launcher started this process as one of several. It needs no MPI_Init.
bool has_other_ranks();

}  // namespace stencil
