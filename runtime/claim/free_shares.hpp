#pragma once

#include <optional>
#include <vector>

#include "runtime/claim/claims.hpp"

namespace rankbind {

// The GPUs and CPUs for a job beside those that are `held`; nothing if too few are free. Each GPU
// comes with the cores that it would have if all were in use, or with more for --cores-per-rank.
// Throws InputError as plan_node does.
std::optional<Claim> find_free_shares(const Machine& machine, const NodeJob& job,
                                      const Policy& policy, const std::vector<Claim>& held);

// `policy`, with only the claim's GPUs and CPUs.
Policy narrowed_to(const Claim& claim, const Machine& machine, Policy policy);

}  // namespace rankbind
