// A rank's own work in the launch of 10,000 hosts with 8 ranks each. The pipeline is the real one,
// but the other hosts' records are simulated and the board is in memory, so PMIx's time is left
// out.

#include <benchmark/benchmark.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <unordered_map>

#include "bindings/binder/steps.hpp"
#include "pmix/exchange.hpp"
#include "runtime/apply/affinity.hpp"
#include "runtime/support/files.hpp"

namespace rankbind {
namespace {

constexpr unsigned host_count = 10'000;
constexpr unsigned ranks_a_host = 8;
constexpr unsigned hosts_a_rack = 18;

// By key, then by rank.
using Records = std::map<std::string, std::unordered_map<Rank, std::string>, std::less<>>;

std::vector<Rank> ranks_of_host(unsigned host) {
  std::vector<Rank> ranks(ranks_a_host);
  for (unsigned local = 0; local < ranks_a_host; ++local) {
    ranks[local] = Rank{(host * ranks_a_host) + local};
  }
  return ranks;
}

class MemoryBoard : public Board {
 public:
  MemoryBoard(Records& records, Rank self) : records_(records), self_(self) {}

  std::vector<Rank> local_ranks() override {
    return ranks_of_host(static_cast<unsigned>(self_) / ranks_a_host);
  }
  void post(const char* key, const std::string& record, Reach /*reach*/) override {
    records_[key][self_] = record;
  }
  void synchronise() override {}
  std::optional<std::string> read(Rank rank, const char* key) override {
    const auto& by_rank = records_[key];
    const auto found = by_rank.find(rank);
    return found == by_rank.end() ? std::nullopt : std::optional(found->second);
  }
  void close() override {}

 private:
  Records& records_;
  Rank self_;
};

// The ranks of the first host are real, and take turns in this process. Their machine has this
// host's CPUs, with eight made-up GPUs and NICs.
class SimulatedJob {
 public:
  explicit SimulatedJob(const std::vector<Warning>& of_each_host) {
    sched_getaffinity(0, sizeof mask_, &mask_);
    write_all(
        machine_.get(),
        fmt::format("format = 1\n[[cores]]\ncpus = '{}'\n[[gpus]]\ncount = 8\nswitch = '0-7'\n"
                    "[[nics]]\ncount = 8\nswitch = '0-7'\n",
                    grantable_cpus().to_list()));
    for (unsigned host = 1; host < host_count; ++host) {
      const unsigned rack = host / hosts_a_rack;
      const HostNews news{
          .name = fmt::format("gb{:05}", host),
          .nvlink_domain = fmt::format("{:08x}-0000-0000-0000-000000000000:32766", rack),
          .switch_address = fmt::format("rack{}.gb{:05} block.node", rack, host),
          .ranks = ranks_of_host(host),
          .nic_count = 8,
          .warnings = of_each_host};
      MemoryBoard board(records_, news.ranks.front());
      share_outcome(board, {.news = news});
    }
    // Their warnings would come again in every iteration.
    dup2(FileDescriptor(open("/dev/null", O_WRONLY | O_CLOEXEC)).get(), STDERR_FILENO);
    for (const Rank rank : ranks_of_host(0)) {
      // Each posts its record, and then misses those of the ranks whose turn is still to come.
      static_cast<void>(attempt([&] { launch(rank); }));
    }
  }
  SimulatedJob(const SimulatedJob&) = delete;
  SimulatedJob& operator=(const SimulatedJob&) = delete;
  ~SimulatedJob() { dup2(saved_stderr_.get(), STDERR_FILENO); }

  // Whether the rank was bound.
  bool launch(Rank rank) {
    Request request;
    request.process.environment = {{"SLURM_TOPOLOGY_ADDR", "rack0.gb00000"},
                                   {"SLURM_TOPOLOGY_ADDR_PATTERN", "block.node"}};
    request.process.launch = {.rank = rank,
                              .size = host_count * ranks_a_host,
                              .local_rank = number(rank),
                              .local_size = ranks_a_host};
    request.options.machine = fmt::format("/dev/fd/{}", machine_.get());
    const Binding binding =
        bind_together(request, [&] { return std::make_shared<MemoryBoard>(records_, rank); });
    sched_setaffinity(0, sizeof mask_, &mask_);
    return binding.map.entries.front().bound;
  }

 private:
  Records records_;
  cpu_set_t mask_{};
  FileDescriptor machine_{memfd_create("machine", MFD_CLOEXEC)};
  FileDescriptor saved_stderr_{dup(STDERR_FILENO)};
};

void launch_work(benchmark::State& state) {
  const Warning warning{"the machine does not tell which cores are beside each GPU",
                        "give --machine a description that does"};
  SimulatedJob job(std::vector(state.range(1), warning));
  while (state.KeepRunning()) {
    if (!job.launch(static_cast<Rank>(state.range(0)))) {
      state.SkipWithError("the rank was left unbound");
    }
  }
}

// Part of the work runs on other threads, so this thread's own time would be too little.
BENCHMARK(launch_work)
    ->ArgNames({"rank", "warnings_a_host"})
    ->Args({0, 0})
    ->Args({0, 1})
    ->Args({3, 0})
    ->MeasureProcessCPUTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace rankbind
