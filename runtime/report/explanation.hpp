#pragma once

#include <string>

#include "runtime/planner/plan.hpp"
#include "runtime/planner/policy.hpp"

namespace rankbind {

// For one host: how far each rank's GPU, memory and NIC are, the reason for each compromise, and
// the same counts for the usual wrapper script.
std::string explain_host(const Machine& machine, const NodeJob& job, const Policy& policy,
                         const HostPlan& host);

}  // namespace rankbind
