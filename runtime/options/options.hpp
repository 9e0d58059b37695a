#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <map>
#include <optional>
#include <string>

#include "runtime/planner/policy.hpp"

namespace rankbind {

enum class Scope { automatic, job, node };
constexpr auto words(Scope /*tag*/) {
  return std::array{"auto", "job", "node"};
}

enum class Export { rankfile, srun, script };
constexpr auto words(Export /*tag*/) {
  return std::array{"rankfile", "srun", "script"};
}

// Every option, checked. option_table.cpp says what each means.
struct Options {
  Policy policy;
  std::optional<std::string> machine;
  std::optional<std::string> plan;
  Scope scope = Scope::automatic;
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
  std::optional<std::string> report;  // empty for stderr
  bool json = false;
  bool strict = false;

  std::optional<std::size_t> ranks;
  std::optional<std::string> hosts;
  bool explain = false;
  std::optional<std::string> svg;
  std::optional<Export> export_as;
  std::optional<std::string> save;

  // The text of each option that was set, by name.
  std::map<std::string, std::string> given;
};

}  // namespace rankbind
