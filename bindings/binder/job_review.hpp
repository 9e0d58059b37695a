#pragma once

#include <string>
#include <vector>

#include "pmix/records.hpp"

namespace rankbind {

// For HostNews; empty outside Slurm.
std::string switch_address(const Environment& environment);

// What only the whole job shows.
std::vector<Warning> review_job(const std::vector<HostNews>& hosts);

}  // namespace rankbind
