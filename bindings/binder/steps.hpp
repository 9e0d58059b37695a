// The steps that are the same with and without an exchange.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bindings/binder/binder.hpp"
#include "runtime/apply/apply.hpp"

namespace rankbind {

// Runs `step`, and gives what stopped it, if anything did.
std::optional<Fault> attempt(const std::function<void()>& step);

Warning left_unbound(const Fault& fault);

// The machine to bind on, within half the timeout, so that other ranks are still waiting.
MachineRecord discover(const Request& request);

// A new plan, or the saved one that --plan names.
NodePlan plan_for(const Request& request, const Machine& machine, const NodeJob& job);

// Applies the placement, where there is one; otherwise only reads back.
Applied apply_for(const Request& request, const std::optional<Placement>& placement);

// To stderr where `file` is empty. A file that cannot be written is a warning.
void write_report(const Plan& plan, const std::string& file, const Options& options);

std::vector<std::string> texts_of(const std::vector<Warning>& warnings);

}  // namespace rankbind
