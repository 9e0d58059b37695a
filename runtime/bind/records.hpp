// What rankbind's processes tell one another, and what the wrapper tells the library in the
// program.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/apply/apply.hpp"
#include "runtime/job/review.hpp"
#include "runtime/launcher/allocation.hpp"

namespace rankbind {

// Up to this size every rank is handed the whole map. In a larger job it would no longer fit in the
// environment, and a program that wants it gathers it over MPI.
constexpr std::size_t most_ranks_for_whole_map = 256;

// Linux allows one variable or argument 128 KiB.
constexpr std::size_t max_variable_bytes = 120'000;

// From a rank to its node's leader.
struct LocalRank {
  Rank rank{};
  RankRecord record;
  std::size_t options_hash = 0;
  std::size_t gpu_count = 1;
  std::optional<Fault> fault;
};

// From the rank that discovers a node to its others.
struct MachineRecord {
  std::optional<Machine> machine;
  std::optional<Fault> fault;

  bool operator==(const MachineRecord&) const = default;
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

// From a node's leader to its ranks, once the hosts have agreed.
struct Decision {
  bool stop = false;
  std::vector<Placement> placements;  // by local rank; none if the node stays unbound
  std::string nvlink_domain;
  std::vector<MapEntry> map;  // of a small job
};

// From a node's leader to the job, once its ranks are bound.
struct HostOutcome {
  std::vector<Placement> actual;  // for a report
  std::vector<Warning> warnings;
};

// Hosts whose ranks were given the same limits.
struct AlikeHosts {
  std::string hosts;    // as a Slurm host list
  std::string records;  // as HostSummary::records
};

// What a survey leaves for the job that follows. Each node makes its own part of the map again from
// its own machine, so this does not grow with a job of alike hosts.
struct Survey {
  std::vector<AlikeHosts> limits;  // only of hosts whose ranks cannot infer one another's
  std::vector<MapEntry> map;       // of a small job
};

// From the survey to the command that started it.
struct SurveyResult {
  Survey survey;
  std::vector<std::string> warnings;
  std::optional<std::string> error;
  std::string report;
  std::vector<HostSummary> hosts;  // by first rank, where they were asked for
};

// From the command in front of a launcher to each rank.
struct RankSettings {
  std::vector<std::string> flags;
  std::optional<Machine> machine;  // for hosts that lack the file that --machine names
  std::optional<Survey> survey;
  bool list_hosts = false;
};

// What a rank had before the shim bound it.
struct Inheritance {
  CpuSet cpus;
  bool had_memory_policy = false;
  EnvironmentChanges before;  // of the variables that binding changed
  EnvironmentChanges after;
};

}  // namespace rankbind
