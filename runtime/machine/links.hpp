#pragma once

#include <map>
#include <utility>
#include <vector>

#include "runtime/machine/machine.hpp"

namespace rankbind {

// Turns the cables that each GPU reports into links between pairs of GPUs.
class LinkTally {
 public:
  void add_direct(const PciAddress& from, const PciAddress& to, unsigned gigabytes_per_second);
  void add_to_switch(const PciAddress& from, unsigned gigabytes_per_second);

  // GPUs on switches all reach each other, at the speed of the slower one.
  [[nodiscard]] std::vector<GpuLink> links() const;

 private:
  std::map<std::pair<PciAddress, PciAddress>, unsigned> direct_;
  std::map<PciAddress, unsigned> to_switch_;
};

}  // namespace rankbind
