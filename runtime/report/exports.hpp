// A plan in forms that work where rankbind is not installed. Every host is taken to be `machine`.
// Each throws InputError if its format cannot express the plan.
#pragma once

#include <string>

#include "runtime/planner/plan.hpp"

namespace rankbind {

// For `mpirun --rankfile`. It binds CPUs only, and by whole cores.
std::string export_rankfile(const Machine& machine, const Plan& plan);

// srun's --cpu-bind and --mem-bind arguments, on one line.
std::string export_srun_arguments(const Plan& plan);

// A POSIX shell wrapper that sets CPUs, memory and variables.
std::string export_script(const Plan& plan);

// The host of each rank, one a line: for SLURM_HOSTFILE, and for `mpirun --map-by seq`.
std::string export_hostfile(const Plan& plan);

// Cray MPICH's MPICH_RANK_ORDER: the ranks of each host on one line.
std::string export_cray_rank_order(const Plan& plan);

}  // namespace rankbind
