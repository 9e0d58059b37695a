// The two rounds by which a job agrees on one map.
//
// First each rank posts its record, and each node's first rank its machine, for their own node.
// From those every rank plans the node, alike. Then each node's first rank posts the outcome for
// the job. So a rank's work does not grow with the job, except that rank 0 reads a few bytes a
// host.
#pragma once

#include <optional>
#include <vector>

#include "pmix/board.hpp"
#include "pmix/records.hpp"

namespace rankbind {

struct NodeRecords {
  MachineRecord machine;  // a damaged record, of either kind, shows here as a fault
  std::vector<RankRecord> ranks;
};

// Collective. Only the first of `local_ranks` gives a machine.
NodeRecords exchange_in_node(Board& board, const std::vector<Rank>& local_ranks,
                             const RankRecord& own, const std::optional<MachineRecord>& machine);

// What one rank posts in the second round.
struct Outcome {
  std::optional<HostNews> news;
  std::optional<NodePlan> plan;
  std::optional<Placement> actual;  // for a report
};

// Collective.
void share_outcome(Board& board, const Outcome& outcome);

// These follow share_outcome, and throw ExchangeError for a damaged record and OutOfStep for a
// missing one.
std::vector<HostNews> read_news(Board& board, std::size_t job_size);
// Nothing for a host that was not planned.
std::optional<NodePlan> read_node_plan(Board& board, const HostNews& host);
Placement read_actual_placement(Board& board, Rank rank);

}  // namespace rankbind
