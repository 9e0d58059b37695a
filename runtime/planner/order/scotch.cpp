#include "runtime/planner/order/scotch.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <mutex>

// After the standard headers: older versions use their types without including them.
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

using Context = Scoped<SCOTCH_Context, SCOTCH_contextInit, SCOTCH_contextExit>;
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

// By default Scotch starts a thread on every core, binds them, and lets them race.
bool make_repeatable(Context& context, int seed) {
  if (SCOTCH_contextOptionSetNum(context.get(), SCOTCH_OPTIONNUMDETERMINISTIC, 1) != 0 ||
      SCOTCH_contextRandomClone(context.get()) != 0) {
    return false;
  }
  SCOTCH_contextRandomSeed(context.get(), seed);
  return SCOTCH_contextThreadSpawn(context.get(), 1, nullptr) == 0;
}

}  // namespace

std::optional<Groups> scotch_parts(const Traffic& traffic, const Sizes& sizes, int seed) {
  if (traffic.link_count() == 0 || traffic.link_count() > largest_sum) {
    return std::nullopt;
  }
  const Arrays arrays = arrays_of(traffic);
  const std::vector<SCOTCH_Num> loads(sizes.begin(), sizes.end());
  const auto part_count = static_cast<SCOTCH_Num>(sizes.size());
  std::vector<SCOTCH_Num> parts(traffic.rank_count());

  // The parser of Scotch's strategies keeps global state.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  Context context;
  Graph graph;
  Graph graph_in_context;
  Target target;
  Strategy strategy;
  const bool mapped =
      context && graph && graph_in_context && target && strategy &&
      make_repeatable(context, seed) &&
      SCOTCH_graphBuild(graph.get(), 0, static_cast<SCOTCH_Num>(parts.size()), arrays.starts.data(),
                        nullptr, nullptr, nullptr, arrays.starts.back(), arrays.peers.data(),
                        arrays.weights.data()) == 0 &&
      SCOTCH_contextBindGraph(context.get(), graph.get(), graph_in_context.get()) == 0 &&
      SCOTCH_archCmpltw(target.get(), part_count, loads.data()) == 0 &&
      SCOTCH_stratGraphMapBuild(strategy.get(), SCOTCH_STRATBALANCE, part_count, 0) == 0 &&
      SCOTCH_graphMap(graph_in_context.get(), target.get(), strategy.get(), parts.data()) == 0;
  if (!mapped ||
      std::ranges::any_of(parts, [&](SCOTCH_Num part) { return part < 0 || part >= part_count; })) {
    return std::nullopt;
  }
  return Groups(parts.begin(), parts.end());
}

}  // namespace rankbind
