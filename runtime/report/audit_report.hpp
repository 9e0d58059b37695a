#pragma once

#include <string>
#include <vector>

#include "runtime/audit/audit.hpp"

namespace rankbind {

std::string audit_table(const Machine& machine, const Audit& audit);

// Those that its variables select.
std::vector<std::string> nic_names(const Machine& machine, const AuditedProcess& process);

}  // namespace rankbind
