// Tells a launcher's default binding, which rankbind replaces, from real limits, which it keeps to.
#pragma once

#include <optional>
#include <vector>

#include "pmix/process.hpp"
#include "runtime/planner/policy.hpp"

namespace rankbind {

// Why a rank's mask is not the whole pool.
enum class MaskOrigin {
  launcher_default,  // also where it is the whole pool
  requested,
  unstated  // Open MPI 5 does not say, so the mask's shape must
};

struct CpuGrant {
  CpuSet mask;    // as inherited
  CpuSet pool;    // what the node's ranks may use between them
  CpuSet cpuset;  // what the kernel would grant
  MaskOrigin origin = MaskOrigin::launcher_default;

  bool operator==(const CpuGrant&) const = default;
};

// The little that a rank tells the others on its node.
struct RankRecord {
  CpuGrant cpus;
  std::optional<NumaSet> memory;
  std::vector<PciAddress> denied_gpus;
  Environment variables;
  std::size_t options_hash = 0;

  bool operator==(const RankRecord&) const = default;
};

CpuGrant judge_mask(const Process& process, const CpuSet& mask, const CpuSet& cpuset);

// Asks the kernel about the calling thread.
RankRecord observe_rank(const Process& process);

// What the rank may use as it stands, with no widening.
RankLimits inherited_limits(const RankRecord& record);

// From the records of all of a node's ranks.
NodeJob job_from_records(const Machine& machine, const std::vector<RankRecord>& records,
                         const Launch& launch);

// From this rank's record alone, taking the others to be alike. A mask that may be this rank's own
// is kept as it is, because the others cannot know of it.
NodeJob job_from_own_record(const Machine& machine, const RankRecord& own, const Launch& launch);

// Whether the node's other ranks may have been given other GPUs than this one.
bool has_own_gpu_list(const Process& process);

}  // namespace rankbind
