#include "pmix/exchange.hpp"

#include "pmix/wire.hpp"

namespace rankbind {
namespace {

constexpr const char* rank_key = "rankbind.rank";
constexpr const char* machine_key = "rankbind.machine";
constexpr const char* news_key = "rankbind.news";
constexpr const char* plan_key = "rankbind.plan";
constexpr const char* actual_key = "rankbind.actual";

[[noreturn]] void refuse_record(Rank rank) {
  throw ExchangeError(
      fmt::format("the record of rank {} is damaged or from another release", number(rank)));
}

template <typename Record>
Record read_record(Board& board, Rank rank, const char* key) {
  const std::optional<std::string> text = board.read(rank, key);
  if (!text) {
    throw OutOfStep(fmt::format("rank {} did not take part in the exchange", number(rank)));
  }
  std::optional<Record> record = decode<Record>(*text);
  if (!record) {
    refuse_record(rank);
  }
  return std::move(*record);
}

template <typename Record>
void post_if_any(Board& board, const char* key, const std::optional<Record>& record,
                 Board::Reach reach) {
  if (record) {
    board.post(key, encode(*record), reach);
  }
}

}  // namespace

NodeRecords exchange_in_node(Board& board, const std::vector<Rank>& local_ranks,
                             const RankRecord& own, const std::optional<MachineRecord>& machine) {
  board.post(rank_key, encode(own), Board::Reach::node);
  post_if_any(board, machine_key, machine, Board::Reach::node);
  board.synchronise();
  NodeRecords records;
  try {
    records.machine = read_record<MachineRecord>(board, local_ranks.front(), machine_key);
    for (const Rank rank : local_ranks) {
      records.ranks.push_back(read_record<RankRecord>(board, rank, rank_key));
    }
  } catch (const OutOfStep&) {
    throw;
  } catch (const ExchangeError& error) {
    // The node must still come to the second round, where the other nodes wait for it.
    records.machine = {.fault = Fault{error.what()}};
  }
  return records;
}

void share_outcome(Board& board, const Outcome& outcome) {
  post_if_any(board, news_key, outcome.news, Board::Reach::job);
  post_if_any(board, plan_key, outcome.plan, Board::Reach::job);
  post_if_any(board, actual_key, outcome.actual, Board::Reach::job);
  board.synchronise();
}

// The lowest rank that no host has yet claimed is the first on its own host.
std::vector<HostNews> read_news(Board& board, std::size_t job_size) {
  std::vector<HostNews> hosts;
  std::vector<bool> claimed(job_size);
  for (std::size_t first = 0; first < job_size; ++first) {
    if (claimed[first]) {
      continue;
    }
    const auto leader = static_cast<Rank>(first);
    const HostNews& host = hosts.emplace_back(read_record<HostNews>(board, leader, news_key));
    for (const Rank rank : host.ranks) {
      if (number(rank) >= job_size || claimed[number(rank)]) {
        refuse_record(leader);
      }
      claimed[number(rank)] = true;
    }
    if (!claimed[first]) {
      refuse_record(leader);
    }
  }
  return hosts;
}

std::optional<NodePlan> read_node_plan(Board& board, const HostNews& host) {
  auto plan = read_record<NodePlan>(board, host.ranks.front(), plan_key);
  return plan.placements.size() == host.ranks.size() ? std::optional(std::move(plan))
                                                     : std::nullopt;
}

Placement read_actual_placement(Board& board, Rank rank) {
  std::optional<Placement> actual = decode<Placement>(board.read(rank, actual_key).value_or(""));
  if (!actual) {
    throw ExchangeError(fmt::format("rank {} was not given --report", number(rank)));
  }
  return std::move(*actual);
}

}  // namespace rankbind
