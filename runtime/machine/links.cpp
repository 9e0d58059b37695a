#include "runtime/machine/links.hpp"

#include <algorithm>

namespace rankbind {

void LinkTally::add_direct(const PciAddress& from, const PciAddress& to,
                           unsigned gigabytes_per_second) {
  direct_[{from, to}] += gigabytes_per_second;
}

void LinkTally::add_to_switch(const PciAddress& from, unsigned gigabytes_per_second) {
  to_switch_[from] += gigabytes_per_second;
}

std::vector<GpuLink> LinkTally::links() const {
  // Both ends usually report a cable, and it must count once.
  std::map<std::pair<PciAddress, PciAddress>, unsigned> pairs;
  for (const auto& [ends, speed] : direct_) {
    unsigned& best = pairs[std::minmax(ends.first, ends.second)];
    best = std::max(best, speed);
  }
  for (auto a = to_switch_.begin(); a != to_switch_.end(); ++a) {
    for (auto b = std::next(a); b != to_switch_.end(); ++b) {
      pairs[{a->first, b->first}] += std::min(a->second, b->second);
    }
  }
  std::vector<GpuLink> links;
  links.reserve(pairs.size());
  for (const auto& [ends, speed] : pairs) {
    links.push_back({ends.first, ends.second, speed});
  }
  return links;
}

}  // namespace rankbind
