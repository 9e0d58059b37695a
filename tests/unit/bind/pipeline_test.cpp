// Each rank is a thread. The nodes' stores are the real ones; PMIx and the kernel are stand-ins.
#include "runtime/bind/pipeline.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "tests/unit/planner/planning.hpp"

namespace rankbind {
namespace {

using std::chrono::milliseconds;

enum class Stage { none, observe, absent, discover, bad_input, connect, hosts, commit, report };

struct Shape {
  std::size_t hosts;
  std::size_t ranks_a_host;
  bool exchanges;

  friend void PrintTo(const Shape& shape, std::ostream* out) {  // NOLINT: GoogleTest's name
    *out << shape.hosts << "x" << shape.ranks_a_host << (shape.exchanges ? "" : "_inferred");
  }
};

// The leaders' fences.
class Fences {
 public:
  explicit Fences(std::size_t hosts) : hosts_(hosts) {}

  std::vector<std::string> join(std::size_t round, std::size_t host, const std::string& record) {
    std::unique_lock lock(mutex_);
    records_[round][host] = record;
    changed_.notify_all();
    changed_.wait(lock, [&] { return records_[round].size() == hosts_ || given_up_; });
    if (records_[round].size() < hosts_) {
      throw ExchangeError("some hosts did not answer");
    }
    std::vector<std::string> all;
    for (const auto& [unused, text] : records_[round]) {
      all.push_back(text);
    }
    return all;
  }

  // In place of the timeout, once a host is known not to come.
  void give_up() {
    const std::scoped_lock lock(mutex_);
    given_up_ = true;
    changed_.notify_all();
  }

 private:
  std::size_t hosts_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::size_t, std::map<std::size_t, std::string>> records_;
  bool given_up_ = false;
};

class MemoryConnection : public HostConnection {
 public:
  MemoryConnection(Fences& fences, std::size_t host, bool damages)
      : fences_(fences), host_(host), damages_(damages) {}
  std::vector<std::string> gather(const std::string& record, Readers /*readers*/) override {
    return fences_.join(round_++, host_, damages_ ? "damaged" : record);
  }
  Disconnection close() override { return {}; }

 private:
  Fences& fences_;
  std::size_t host_;
  bool damages_;
  std::size_t round_ = 0;
};

class ServedStore {
 public:
  explicit ServedStore(std::size_t ranks) {
    const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    EXPECT_EQ(bind(listener, address(), sizeof(sa_family_t)), 0);  // the kernel picks a name
    listen(listener, SOMAXCONN);
    getsockname(listener, address(), &bytes_);
    server_ = std::jthread([=] { serve_store(listener, ranks, 0); });
  }

  NodeStore join(std::size_t local_rank) {
    const int connection = socket(AF_UNIX, SOCK_STREAM, 0);
    EXPECT_EQ(connect(connection, address(), bytes_), 0);
    return {connection, local_rank};
  }

 private:
  sockaddr* address() { return reinterpret_cast<sockaddr*>(&name_); }

  sockaddr_un name_{.sun_family = AF_UNIX};
  socklen_t bytes_ = sizeof name_;
  std::jthread server_;
};

// A job with a fault at one stage, on its last host or that host's last rank.
class SimulatedJob {
 public:
  SimulatedJob(const Shape& shape, Stage fault, const Options& options = {}, bool lenient = false)
      : shape_(shape), fault_(fault), options_(options), lenient_(lenient), fences_(shape.hosts) {
    const std::size_t size = shape.hosts * shape.ranks_a_host;
    bindings.resize(size);
    committed.resize(size);
    std::list<ServedStore> stores;
    std::vector<std::jthread> ranks;
    for (std::size_t rank = 0; rank < size - (fault == Stage::absent ? 1 : 0); ++rank) {
      if (rank % shape.ranks_a_host == 0) {
        stores.emplace_back(shape.ranks_a_host);
      }
      ranks.emplace_back(
          [this, rank, store = stores.back().join(rank % shape.ranks_a_host)]() mutable {
            NodeStore own = std::move(store);
            run_rank(rank, own);
          });
    }
  }

  [[nodiscard]] std::size_t bound_ranks() const {
    std::size_t count = 0;
    for (std::size_t rank = 0; rank < bindings.size(); ++rank) {
      const bool has_gpu =
          bindings[rank] && bindings[rank]->variables.contains("CUDA_VISIBLE_DEVICES");
      EXPECT_EQ(has_gpu, committed[rank].has_value()) << "rank " << rank << " is half bound";
      count += has_gpu ? 1 : 0;
    }
    return count;
  }

  [[nodiscard]] std::size_t running_ranks() const {
    return std::ranges::count_if(bindings, [](const auto& binding) { return binding.has_value(); });
  }

  std::vector<std::optional<Binding>> bindings;
  std::vector<std::optional<CpuSet>> committed;
  std::vector<std::string> said;
  std::vector<std::string> reports;

 private:
  void run_rank(std::size_t rank, NodeStore& store) {
    const std::size_t host = rank / shape_.ranks_a_host;
    const Launch launch{.rank = static_cast<Rank>(rank),
                        .size = bindings.size(),
                        .local_rank = rank % shape_.ranks_a_host,
                        .local_size = shape_.ranks_a_host};
    const bool odd_host = host + 1 == shape_.hosts;
    const bool odd_rank = rank + 1 == bindings.size();
    const auto fail_at = [this](Stage stage, bool here) {
      if (here && fault_ == stage) {
        throw std::runtime_error("injected fault");
      }
    };
    const Request request{.process = {.launch = launch},
                          .host = fmt::format("n{}", host),
                          .options = options_,
                          .bad_input_stops = !lenient_};
    const Stages stages{
        .observe =
            [&] {
              fail_at(Stage::observe, odd_rank);
              const CpuSet all = all_cpus(machine_);
              return RankRecord{{all, all, all}};
            },
        .discover =
            [&] {
              fail_at(Stage::discover, odd_host);
              if (odd_host && (fault_ == Stage::absent || fault_ == Stage::connect)) {
                fences_.give_up();
              }
              return odd_host && fault_ == Stage::bad_input
                         ? MachineRecord{.fault = Fault{"injected bad input", true}}
                         : MachineRecord{machine_};
            },
        .commit =
            [&](const std::optional<Placement>& placement) {
              fail_at(Stage::commit, odd_rank);
              committed[rank] = placement ? std::optional(placement->cpus) : std::nullopt;
              return Applied{placement.has_value(), placement.value_or(Placement{})};
            },
        .say =
            [&](Message /*kind*/, const std::string& text) {
              store.once(text, std::chrono::minutes(1), [&] {
                const std::scoped_lock lock(mutex_);
                return said.emplace_back(text);
              });
            },
        .write_report =
            [&](const std::string& /*file*/, const std::string& text) {
              fail_at(Stage::report, true);
              const std::scoped_lock lock(mutex_);
              reports.push_back(text);
            }};
    const auto connect = [&] {
      fail_at(Stage::connect, odd_rank);
      return std::make_unique<MemoryConnection>(fences_, host, odd_host && fault_ == Stage::hosts);
    };
    const milliseconds timeout(odd_host && fault_ == Stage::absent ? 100 : 60'000);
    bindings[rank] = bind_rank(
        request, shape_.exchanges ? Peers(store, launch, timeout, connect) : Peers(), stages);
  }

  Shape shape_;
  Stage fault_;
  Options options_;
  bool lenient_;
  Machine machine_ =
      described(fmt::format("[[cores]]\ncpus = '0-{}'\n[[gpus]]\ncount = {}\ncpus = '0-{}'",
                            shape_.ranks_a_host - 1, shape_.ranks_a_host, shape_.ranks_a_host - 1));
  Fences fences_;
  std::mutex mutex_;
};

class Pipeline : public testing::TestWithParam<Shape> {
 protected:
  const Shape shape = GetParam();
  const std::size_t size = shape.hosts * shape.ranks_a_host;

  // The messages that hold `part`.
  static std::size_t times_said(const SimulatedJob& job, std::string_view part) {
    return std::ranges::count_if(job.said,
                                 [&](const std::string& text) { return mentions(text, part); });
  }
};

TEST_P(Pipeline, WithNoFaultEachRankGetsItsOwnCoreAndASmallJobTheWholeMap) {
  const SimulatedJob job(shape, Stage::none);
  EXPECT_EQ(job.bound_ranks(), size);
  for (std::size_t rank = 0; rank < size; ++rank) {
    EXPECT_EQ(job.committed[rank], cpus(std::to_string(rank % shape.ranks_a_host)));
    EXPECT_EQ(job.bindings[rank].value().map.entries.size(),
              shape.exchanges && size <= most_ranks_for_whole_map ? size : 1);
  }
}

TEST_P(Pipeline, ARankThatCannotObserveLeavesThoseThatPlanWithItUnbound) {
  const SimulatedJob job(shape, Stage::observe);
  EXPECT_EQ(job.running_ranks(), size);
  EXPECT_EQ(job.bound_ranks(), size - (shape.exchanges ? shape.ranks_a_host : 1));
  EXPECT_EQ(times_said(job, "injected"), 1);
}

TEST_P(Pipeline, WithoutOneRankAllTheOthersAreStillBound) {
  if (shape.ranks_a_host > 1) {
    const SimulatedJob job(shape, Stage::absent);
    EXPECT_EQ(job.bound_ranks(), size - 1);
    EXPECT_EQ(times_said(job, "no map of the whole job"), shape.exchanges ? shape.hosts : 0);
  }
}

TEST_P(Pipeline, AHostThatCannotBeDiscoveredIsUnboundAndTheOthersAreWhollyBound) {
  const SimulatedJob job(shape, Stage::discover);
  EXPECT_EQ(job.running_ranks(), size);
  EXPECT_EQ(job.bound_ranks(), size - shape.ranks_a_host);
  EXPECT_EQ(times_said(job, "injected"), 1);
}

TEST_P(Pipeline, BadInputStopsEveryRankThatHearsOfIt) {
  const SimulatedJob job(shape, Stage::bad_input);
  EXPECT_EQ(job.running_ranks(), shape.exchanges ? 0 : size - shape.ranks_a_host);
  EXPECT_EQ(job.bound_ranks(), job.running_ranks());
  EXPECT_EQ(times_said(job, "injected"), 1);
}

TEST_P(Pipeline, UnderTheShimBadInputCostsOnlyItsOwnHost) {
  const SimulatedJob job(shape, Stage::bad_input, {}, true);
  EXPECT_EQ(job.running_ranks(), size);
  EXPECT_EQ(job.bound_ranks(), size - shape.ranks_a_host);
  EXPECT_EQ(times_said(job, "injected"), 1);
}

TEST_P(Pipeline, HostsThatCannotAgreeEachGoOnAlone) {
  for (const Stage stage : {Stage::connect, Stage::hosts}) {
    const SimulatedJob job(shape, stage);
    EXPECT_EQ(job.bound_ranks(), size);
    EXPECT_EQ(times_said(job, "no map of the whole job"),
              shape.exchanges && shape.hosts > 1 ? shape.hosts : 0);
  }
}

TEST_P(Pipeline, ARankThatCannotCommitGetsNothingAndSaysSo) {
  const SimulatedJob job(shape, Stage::commit);
  EXPECT_EQ(job.running_ranks(), size);
  EXPECT_EQ(job.bound_ranks(), size - 1);
  EXPECT_EQ(times_said(job, "injected"), 1);
}

TEST_P(Pipeline, TheReportHasEveryRankAndItsLossCostsNothingElse) {
  const Options options{.report = ""};
  const SimulatedJob job(shape, Stage::none, options);
  ASSERT_EQ(job.reports.size(), shape.exchanges ? 1 : size);
  EXPECT_EQ(std::ranges::count(job.reports[0], '\n'), 1 + (shape.exchanges ? size : 1));
  const SimulatedJob failed(shape, Stage::report, options);
  EXPECT_EQ(failed.bound_ranks(), size);
  EXPECT_EQ(times_said(failed, "--report: injected"), shape.exchanges ? 1 : shape.hosts);
}

INSTANTIATE_TEST_SUITE_P(Jobs, Pipeline,
                         testing::Values(Shape{1, 2, true}, Shape{2, 1, true}, Shape{1, 2, false},
                                         Shape{25, 12, true}, Shape{25, 12, false}));

TEST(NodeStore, ARankThatComesAgainDoesNotGetWhatWasFoundBefore) {
  ServedStore served(3);
  const NodeStore keeps_it_alive = served.join(2);
  const auto found_by = [&](std::size_t local_rank, const char* value) {
    return served.join(local_rank).once("machine", std::chrono::minutes(1), [&] { return value; });
  };
  EXPECT_EQ(found_by(0, "first"), "first");
  EXPECT_EQ(found_by(0, "second"), "second");
  EXPECT_EQ(found_by(1, "third"), "second");
}

}  // namespace
}  // namespace rankbind
