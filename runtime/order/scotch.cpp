#include "runtime/order/scotch.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <future>
#include <mutex>

// After <cstdio>: up to at least 7.0.8, it uses FILE and includes nothing.
#include <scotch.h>

// Scotch reports through these two, which its user supplies. A failure also shows in the status
// it returns, and the order is then found without it. A program's own definitions win.
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void SCOTCH_errorPrint(const char* const, ...) {}
[[gnu::weak, gnu::visibility("default")]] void SCOTCH_errorPrintW(const char* const, ...) {}
}

namespace rankbind {
namespace {

template <typename Object, auto Init, auto Exit>
class Scoped {
 public:
  Scoped() : ready_(Init(&object_) == 0) {}
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() {
    if (ready_) {
      Exit(&object_);
    }
  }

  explicit operator bool() const { return ready_; }
  Object* get() { return &object_; }

 private:
  Object object_{};
  bool ready_;
};

using Graph = Scoped<SCOTCH_Graph, SCOTCH_graphInit, SCOTCH_graphExit>;
using Target = Scoped<SCOTCH_Arch, SCOTCH_archInit, SCOTCH_archExit>;
using Strategy = Scoped<SCOTCH_Strat, SCOTCH_stratInit, SCOTCH_stratExit>;

// Scotch adds up all weights, and multiples of that sum, in integers that may have 32 bits.
constexpr Amount largest_sum = Amount{1} << 28;

struct Arrays {
  std::vector<SCOTCH_Num> starts{0};
  std::vector<SCOTCH_Num> peers;
  std::vector<SCOTCH_Num> weights;
};

Arrays arrays_of(const Traffic& traffic) {
  Amount sum = 0;
  for (Vertex vertex = 0; vertex < traffic.rank_count(); ++vertex) {
    for (const Traffic::Link& link : traffic.links(vertex)) {
      sum += link.amount;
    }
  }
  const Amount divisor = sum / largest_sum + 1;
  Arrays arrays;
  for (Vertex vertex = 0; vertex < traffic.rank_count(); ++vertex) {
    for (const Traffic::Link& link : traffic.links(vertex)) {
      arrays.peers.push_back(static_cast<SCOTCH_Num>(link.peer));
      arrays.weights.push_back(static_cast<SCOTCH_Num>(std::max<Amount>(link.amount / divisor, 1)));
    }
    arrays.starts.push_back(static_cast<SCOTCH_Num>(arrays.peers.size()));
  }
  return arrays;
}

#if SCOTCH_VERSION >= 7
// By default Scotch starts a thread on every core, binds them, and lets them race.
bool map_with_seed(Graph& graph, Target& target, Strategy& strategy, int seed, SCOTCH_Num* parts) {
  Scoped<SCOTCH_Context, SCOTCH_contextInit, SCOTCH_contextExit> context;
  Graph in_context;
  if (!context || !in_context ||
      SCOTCH_contextOptionSetNum(context.get(), SCOTCH_OPTIONNUMDETERMINISTIC, 1) != 0 ||
      SCOTCH_contextRandomClone(context.get()) != 0) {
    return false;
  }
  SCOTCH_contextRandomSeed(context.get(), seed);
  return SCOTCH_contextThreadSpawn(context.get(), 1, nullptr) == 0 &&
         SCOTCH_contextBindGraph(context.get(), graph.get(), in_context.get()) == 0 &&
         SCOTCH_graphMap(in_context.get(), target.get(), strategy.get(), parts) == 0;
}
#else
// Scotch 6 has no contexts: its random state is global, and its threads are fixed when it is built.
// 6.1.3 can bind the calling thread (common_thread.c), so that must not be the program's own.
bool map_with_seed(Graph& graph, Target& target, Strategy& strategy, int seed, SCOTCH_Num* parts) {
  SCOTCH_randomSeed(seed);
  SCOTCH_randomReset();
  return std::async(std::launch::async, SCOTCH_graphMap, graph.get(), target.get(), strategy.get(),
                    parts)
             .get() == 0;
}
#endif

}  // namespace

std::optional<Groups> scotch_parts(const Traffic& traffic, const Sizes& sizes, int seed) {
  // Scotch comes with integers of several sizes under one name, so the loader may find another.
  if (SCOTCH_numSizeof() != sizeof(SCOTCH_Num) || traffic.link_count() == 0 ||
      traffic.link_count() > largest_sum) {
    return std::nullopt;
  }
  const Arrays arrays = arrays_of(traffic);
  const std::vector<SCOTCH_Num> loads(sizes.begin(), sizes.end());
  const auto part_count = static_cast<SCOTCH_Num>(sizes.size());
  std::vector<SCOTCH_Num> parts(traffic.rank_count());

  // The parser of Scotch's strategies keeps global state.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  Graph graph;
  Target target;
  Strategy strategy;
  const bool mapped =
      graph && target && strategy &&
      SCOTCH_graphBuild(graph.get(), 0, static_cast<SCOTCH_Num>(parts.size()), arrays.starts.data(),
                        nullptr, nullptr, nullptr, arrays.starts.back(), arrays.peers.data(),
                        arrays.weights.data()) == 0 &&
      SCOTCH_archCmpltw(target.get(), part_count, loads.data()) == 0 &&
      SCOTCH_stratGraphMapBuild(strategy.get(), SCOTCH_STRATBALANCE, part_count, 0) == 0 &&
      map_with_seed(graph, target, strategy, seed, parts.data());
  if (!mapped ||
      std::ranges::any_of(parts, [&](SCOTCH_Num part) { return part < 0 || part >= part_count; })) {
    return std::nullopt;
  }
  return Groups(parts.begin(), parts.end());
}

}  // namespace rankbind
