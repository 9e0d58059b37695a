// What ranks tell one another, and what the wrapper tells the library in the program.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pmix/allocation.hpp"
#include "runtime/planner/plan.hpp"

namespace rankbind {

// Why a node was not planned.
struct Fault {
  std::string message;
  bool is_bad_input = false;  // which stops the job; after any other fault it runs unbound

  bool operator==(const Fault&) const = default;
};

// From a node's first rank to its others.
struct MachineRecord {
  std::optional<Machine> machine;
  std::optional<Fault> fault;

  bool operator==(const MachineRecord&) const = default;
};

// From a node's first rank to the job. It is short, because rank 0 reads every host's.
struct HostNews {
  std::string name;
  std::string nvlink_domain;
  std::string switch_address;  // Slurm's, with its pattern after a space
  std::vector<Rank> ranks;
  std::size_t nic_count = 0;
  std::vector<Warning> warnings;
  std::optional<std::string> bad_input;
  std::size_t options_hash = 0;

  bool operator==(const HostNews&) const = default;
};

// What a rank had before the shim bound it.
struct Inheritance {
  CpuSet cpus;
  bool had_memory_policy = false;
  EnvironmentChanges before;  // of the variables that binding changed
  EnvironmentChanges after;
};

// One rank, as the library's queries show it.
struct MapEntry {
  Rank rank{};
  std::size_t local_rank = 0;
  std::string host;
  std::string nvlink_domain;
  bool bound = false;
  Placement placement;

  bool operator==(const MapEntry&) const = default;
};

// As much of the job's map as one process has.
struct JobMap {
  Rank self{};
  std::size_t size = 0;
  std::vector<MapEntry> entries;  // by rank; always has `self`

  bool operator==(const JobMap&) const = default;
};

}  // namespace rankbind
