#pragma once

#include <cstdint>
#include <string>

#include "apps/stencil/grid/box.hpp"
#include "apps/stencil/names.hpp"

namespace stencil {

constexpr int widest_halo = 4;

// Components of a Dslash site: [spin][colour][re, im], and [axis][row][column][re, im].
constexpr int colour_vector_size = 6;
constexpr int half_spinor_size = 2 * colour_vector_size;
constexpr int spinor_size = 4 * colour_vector_size;
constexpr int link_size = 3 * colour_vector_size;
constexpr int gauge_size = axes * link_size;

enum class Operator { heat, dslash };
constexpr auto words(Operator /*unused*/) {
  return std::array{"heat", "dslash"};
}

struct Problem {
  Operator op = Operator::heat;
  Point size{};
  int halo_width = 1;  // and so the steps between two exchanges

  [[nodiscard]] bool is_heat() const { return op == Operator::heat; }
  [[nodiscard]] bool periodic() const { return !is_heat(); }
  [[nodiscard]] int dimensions() const { return is_heat() ? 3 : 4; }
  [[nodiscard]] int components() const { return is_heat() ? 1 : spinor_size; }
  [[nodiscard]] int halo_components() const { return is_heat() ? 1 : half_spinor_size; }
  [[nodiscard]] Box grid() const { return {{}, size}; }

  // The same depth on each axis that the operator has.
  [[nodiscard]] Point layers(int depth) const {
    return {depth, depth, depth, is_heat() ? 0 : depth};
  }

  // The least that one step must move for a cell: its value in and out, and its links in.
  [[nodiscard]] int bytes_per_update() const {
    return 8 * (2 * components() + (is_heat() ? 0 : gauge_size));
  }
};

// "256x256x256"
std::string size_text(const Problem& problem);

// What is kept of a result. Merging digests in any order gives the same bits.
struct Digest {
  std::uint64_t checksum = 0;  // of each value's bits and place
  double error = 0;            // heat only: the largest distance from the analytic solution

  void merge(const Digest& other);
};

// `values` is in host memory, and has been through `steps` steps.
Digest digest_of(const Problem& problem, int steps, const View& values, const Box& box);

}  // namespace stencil
