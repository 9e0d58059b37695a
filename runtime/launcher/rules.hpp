// What is particular to a launcher beyond its row in table.c. A rule that it lacks is null.
#pragma once

#include <string>
#include <vector>

#include "runtime/launcher/allocation.hpp"

namespace rankbind {

struct LauncherRules {
  // The ranks on this node, where no one variable holds that; 0 if the variables do not tell.
  std::size_t (*local_size)(const Environment&) = nullptr;
  // The same, by running one of the launcher's commands.
  std::size_t (*ask_local_size)(const Process&) = nullptr;
  // Whether `program` is the very one that the launcher started.
  bool (*started)(const Environment&, const std::string& program) = nullptr;
  // Whether all ranks of the job were started with the same program.
  bool (*has_one_program)(const Environment&) = nullptr;
  std::vector<std::string> (*program_folders)(const Environment&) = nullptr;
  // Corrects a grant that takes the daemon's CPUs for the pool, and the mask for the user's choice.
  void (*judge_mask)(const Process&, CpuGrant&) = nullptr;
  // Whether the launcher gave each of the node's ranks GPUs of its own.
  bool (*binds_gpus)(const Environment&) = nullptr;
  // Whether the rank's memory policy is one that the launcher made to suit its mask.
  bool (*binds_local_memory)(const Environment&) = nullptr;
  // Whether MPI_Comm_spawn started this process.
  bool (*spawned)(const Environment&) = nullptr;
  // Whether the launcher fails a job in which a rank exits without MPI_Finalize.
  bool (*demands_finalize)(const Process&) = nullptr;
  // Whether its PMIx server completes a fence among some of a job's ranks. Slurm 22.05's does not.
  bool fences_some_ranks = false;
};

// `launcher` may be null.
const LauncherRules& rules_of(const Launcher* launcher);

}  // namespace rankbind
