#pragma once

#include <vector>

#include "runtime/audit/audit.hpp"

namespace rankbind {

// The processes with these pids or, given none, this user's ranks on this node. Of a rank that is a
// script with children, the process with the most memory stands for it. Throws InputError.
std::vector<AuditedProcess> observe_running_ranks(const Machine& machine,
                                                  const std::vector<int>& pids);

}  // namespace rankbind
