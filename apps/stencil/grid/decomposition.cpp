#include "apps/stencil/grid/decomposition.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <span>

namespace stencil {
namespace {

using Weights = std::span<const double>;
using Boxes = std::vector<Box>;

// Each way to write `count` as a product over the axes, those that cut slow axes first.
template <typename Visit>
void for_each_factoring(int count, int most_in_x, const Visit& visit) {
  for (int x = 1; x <= most_in_x; ++x) {
    for (int y = 1; count % x == 0 && y <= count / x; ++y) {
      for (int z = 1; count % (x * y) == 0 && z <= count / (x * y); ++z) {
        if (count % (x * y * z) == 0) {
          visit(Point{x, y, z, count / (x * y * z)});
        }
      }
    }
  }
}

// Where to cut `box` so that the first `count` weights get their due.
int cut_position(const Box& box, int axis, Weights weights, std::size_t count) {
  const Weights before = weights.first(count);
  const double due = std::accumulate(before.begin(), before.end(), 0.0) /
                     std::accumulate(weights.begin(), weights.end(), 0.0);
  return box.low[axis] + static_cast<int>(std::lround(due * box.extent(axis)));
}

void cut_as_lattice(const Box& box, Weights weights, const Point& pieces, int axis, Boxes& boxes) {
  if (axis < 0) {
    boxes.push_back(box);
    return;
  }
  const std::size_t each = weights.size() / pieces[axis];
  int from = box.low[axis];
  for (int piece = 0; piece < pieces[axis]; ++piece) {
    const int to = std::max(from + 1, cut_position(box, axis, weights, (piece + 1) * each));
    const int end = std::min(to, box.high[axis] - (pieces[axis] - 1 - piece));
    cut_as_lattice(box.with(axis, from, end), weights.subspan(piece * each, each), pieces, axis - 1,
                   boxes);
    from = end;
  }
}

// Halving the longest axis suits counts with no good factors, such as 7.
void cut_in_halves(const Box& box, Weights weights, Boxes& boxes) {
  if (weights.size() == 1) {
    boxes.push_back(box);
    return;
  }
  int axis = 0;
  for (int other = 1; other < axes; ++other) {
    axis = box.extent(other) >= box.extent(axis) ? other : axis;
  }
  const std::size_t half = weights.size() / 2;
  const int middle = cut_position(box, axis, weights, half);
  cut_in_halves(box.with(axis, box.low[axis], middle), weights.first(half), boxes);
  cut_in_halves(box.with(axis, middle, box.high[axis]), weights.subspan(half), boxes);
}

class Decomposer {
 public:
  Decomposer(const Point& size, bool periodic, const std::vector<Share>& shares)
      : size_(size), periodic_(periodic), shares_(shares), boxes_(shares.size()) {}

  std::optional<Boxes> run() {
    std::vector<int> everyone(shares_.size());
    std::iota(everyone.begin(), everyone.end(), 0);
    return divide({{}, size_}, everyone, 0) ? std::optional(boxes_) : std::nullopt;
  }

 private:
  static constexpr double impossible = std::numeric_limits<double>::infinity();

  // The cells on faces that border another box.
  [[nodiscard]] double surface(const Boxes& boxes) const {
    double cells = 0;
    for (const Box& box : boxes) {
      if (box.empty()) {
        return impossible;
      }
      for (int axis = 0; axis < axes; ++axis) {
        const int inner = (box.low[axis] > 0 ? 1 : 0) + (box.high[axis] < size_[axis] ? 1 : 0);
        const int faces = periodic_ && inner > 0 ? 2 : inner;
        cells += faces * static_cast<double>(beside(box, axis, 1).volume());
      }
    }
    return cells;
  }

  [[nodiscard]] Boxes best_cut(const Box& box, Weights weights) const {
    Boxes best;
    double least = impossible;
    const auto consider = [&](const Boxes& boxes) {
      if (const double cells = surface(boxes); cells < least) {
        least = cells;
        best = boxes;
      }
    };
    const int count = static_cast<int>(weights.size());
    for_each_factoring(count, count, [&](const Point& pieces) {
      Boxes lattice;
      cut_as_lattice(box, weights, pieces, axes - 1, lattice);
      consider(lattice);
    });
    Boxes halves;
    cut_in_halves(box, weights, halves);
    consider(halves);
    return best;
  }

  // In order of first appearance. Past the end of the path, each share stands alone.
  [[nodiscard]] std::vector<std::vector<int>> group(const std::vector<int>& members,
                                                    std::size_t level) const {
    std::vector<std::vector<int>> groups;
    std::map<std::string, std::size_t> positions;
    for (const int member : members) {
      const auto& path = shares_[member].path;
      const std::string name = level < path.size() ? path[level] : std::to_string(member);
      const std::size_t position = positions.emplace(name, groups.size()).first->second;
      groups.resize(positions.size());
      groups[position].push_back(member);
    }
    return groups;
  }

  bool divide(const Box& box, const std::vector<int>& members, std::size_t level) {
    if (members.size() == 1) {
      boxes_[members[0]] = box;
      return true;
    }
    const auto groups = group(members, level);
    std::vector<double> weights(groups.size());
    for (std::size_t i = 0; i < groups.size(); ++i) {
      for (const int member : groups[i]) {
        weights[i] += shares_[member].weight;
      }
    }
    const Boxes cut = best_cut(box, weights);
    for (std::size_t i = 0; i < cut.size(); ++i) {
      if (!divide(cut[i], groups[i], level + 1)) {
        return false;
      }
    }
    return !cut.empty();
  }

  Point size_;
  bool periodic_;
  const std::vector<Share>& shares_;
  Boxes boxes_;
};

}  // namespace

std::optional<Boxes> decompose(const Point& size, bool periodic, const std::vector<Share>& shares) {
  return Decomposer(size, periodic, shares).run();
}

Box piece_of(const Box& box, int count, int which) {
  // The largest piece sets the pace, and it also reads a layer around itself.
  Point best{};
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  for_each_factoring(count, 1, [&](const Point& pieces) {
    std::int64_t cost = 1;
    for (int axis = 1; axis < axes; ++axis) {
      cost *= (box.extent(axis) + pieces[axis] - 1) / pieces[axis] + 1;
    }
    if (cost < least) {
      least = cost;
      best = pieces;
    }
  });
  Box piece = box;
  for (int axis = 1; axis < axes; ++axis) {
    const auto edge = [&](int index) {
      return box.low[axis] + static_cast<int>(std::int64_t{box.extent(axis)} * index / best[axis]);
    };
    piece = piece.with(axis, edge(which % best[axis]), edge(which % best[axis] + 1));
    which /= best[axis];
  }
  return piece;
}

}  // namespace stencil
