#include "runtime/machine/pci_address.hpp"
#include "runtime/support/id_set.hpp"
#include "tests/fuzz/fuzzer.hpp"

// Lists, masks and PCI addresses read back as they are written.
void rankbind::fuzz(std::string_view input) {
  for (const std::optional<CpuSet>& set : {CpuSet::from_list(input), CpuSet::from_mask(input)}) {
    require(!set ||
            (CpuSet::from_list(set->to_list()) == set && CpuSet::from_mask(set->to_mask()) == set));
  }
  const std::optional<PciAddress> address = parse_pci_address(input);
  require(!address || parse_pci_address(to_string(*address)) == address);
}
