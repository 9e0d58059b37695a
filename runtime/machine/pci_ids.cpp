#include "runtime/machine/pci_ids.hpp"

#include <map>

namespace rankbind {

std::optional<GpuVendor> gpu_vendor_of(unsigned pci_vendor, unsigned pci_class) {
  const bool graphics =
      pci_class == pci::class_vga || pci_class == pci::class_3d || pci_class == pci::class_display;
  if (pci_vendor == pci::vendor_intel) {
    // Intel's accelerators are neural engines and the like.
    return graphics ? std::optional(GpuVendor::intel) : std::nullopt;
  }
  if ((graphics || pci_class == pci::class_accelerator) &&
      (pci_vendor == pci::vendor_nvidia || pci_vendor == pci::vendor_amd)) {
    return pci_vendor == pci::vendor_nvidia ? GpuVendor::nvidia : GpuVendor::amd;
  }
  return std::nullopt;
}

std::optional<NicKind> nic_kind_of(unsigned pci_vendor, unsigned pci_class, bool has_rdma) {
  // Slingshot's first NIC bears Cray's id, and its second HPE's.
  if (pci_class == pci::class_ethernet &&
      (pci_vendor == pci::vendor_cray || pci_vendor == pci::vendor_hpe)) {
    return NicKind::slingshot;
  }
  if (pci_class == pci::class_infiniband || pci_class == pci::class_infiniband_bus) {
    return NicKind::infiniband;
  }
  if (pci_class == pci::class_fabric) {
    return NicKind::omnipath;
  }
  if (has_rdma) {
    return pci_vendor == pci::vendor_amazon ? NicKind::efa : NicKind::roce;
  }
  return std::nullopt;
}

std::string amd_uuid(std::uint64_t unique_id) {
  return unique_id == 0 ? "" : fmt::format("GPU-{:016x}", unique_id);
}

void forget_repeated_uuids(std::vector<Gpu>& gpus) {
  std::map<std::string, int> uses;
  for (const Gpu& gpu : gpus) {
    ++uses[gpu.uuid];
  }
  for (Gpu& gpu : gpus) {
    if (uses[gpu.uuid] > 1) {
      gpu.uuid.clear();
    }
  }
}

}  // namespace rankbind
