// Open MPI 4 (ORTE) and 5 (PRRTE).
#pragma once

#include <string_view>

#include "runtime/launcher/rules.hpp"
#include "runtime/launcher/start.hpp"
#include "runtime/network/hostfile.hpp"

namespace rankbind {

extern const LauncherRules open_mpi_rules;

// Whether the mask is one that Open MPI gives this local rank when nothing was asked of it.
bool has_open_mpis_default_shape(const Machine& machine, const CpuGrant& grant,
                                 std::size_t local_rank);

// By the name of mpirun's file, or the text of its --version.
bool is_open_mpi(std::string_view identity);

// `file` is mpirun's own, behind any links.
WayIn way_into_open_mpi(Words command, const std::filesystem::path& file,
                        const Environment& environment);

// As OrderedLauncher::options.
Arguments open_mpi_order_options(std::size_t ranks, const std::string& host_file);

// The hosts that mpirun uses when it is given none; often there are none. Throws InputError.
std::vector<OfferedHost> open_mpi_default_hosts(const Environment& environment);

}  // namespace rankbind
