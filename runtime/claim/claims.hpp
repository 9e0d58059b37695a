// Claims, by which jobs share a host that has no scheduler.
//
// A claim is a small file that names GPUs and CPUs. It counts for as long as it is locked, and the
// job's processes inherit the lock, so the kernel ends it with the last of them, however they end.
// Jobs that wait have a file too, and are served in the order of those. Every change is made under
// a lock on the folder, and whoever comes next removes the files that nobody holds.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runtime/planner/policy.hpp"

namespace rankbind {

struct Claim {
  std::size_t ticket = 0;  // later claims have higher ones
  bool is_waiting = false;
  std::string job;  // equal for the ranks of one launch; empty for a process on its own
  int pid = 0;      // of the process that made it
  std::string command;
  std::vector<std::string> gpus;  // as gpu_label gives them
  std::size_t shares = 0;         // how many of each GPU's shares it holds
  std::size_t ranks_per_gpu = 1;  // how many shares it takes a GPU to have
  CpuSet cpus;
};

// The bus id, and for a partition its number on the device.
std::string gpu_label(const Machine& machine, std::size_t gpu);

// This host's part of the named folder, or else one that only this user can reach. Unless
// `makes_it`, it may not exist.
std::filesystem::path claim_folder(const std::optional<std::string>& named,
                                   const Environment& environment, bool makes_it = true);

// Those that are held or waiting, by ticket.
std::vector<Claim> current_claims(const std::filesystem::path& folder);

struct ClaimRequest {
  std::string job;
  std::string command;
  NodeJob ranks;
  bool waits = false;
};

// Takes GPUs and cores for all of the job's ranks on this host, or joins the claim that another of
// them has taken. This process and its descendants hold it from then on. Gives `policy`, narrowed
// to those. Throws InputError if there are too few. It warns if its cores are not its alone.
Policy take_claim(const std::filesystem::path& folder, const Machine& machine,
                  const ClaimRequest& request, Policy policy, std::vector<Warning>& warnings);

}  // namespace rankbind
