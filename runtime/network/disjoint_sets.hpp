#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

namespace rankbind {

// The numbers below a count, in sets that can be merged.
class DisjointSets {
 public:
  explicit DisjointSets(std::size_t count) : parent_(count) {
    std::iota(parent_.begin(), parent_.end(), 0);
  }

  // The member that stands for the whole set.
  std::uint32_t find(std::uint32_t member) {
    while (parent_[member] != member) {
      member = parent_[member] = parent_[parent_[member]];
    }
    return member;
  }

  void merge(std::uint32_t a, std::uint32_t b) { parent_[find(b)] = find(a); }

 private:
  std::vector<std::uint32_t> parent_;
};

}  // namespace rankbind
