#include "runtime/machine/pci_ids.hpp"

#include <map>

namespace rankbind {
namespace {

constexpr unsigned vendor_amazon = 0x1d0f;
constexpr unsigned vendor_amd = 0x1002;
constexpr unsigned vendor_cray = 0x17db;
constexpr unsigned vendor_intel = 0x8086;
constexpr unsigned vendor_nvidia = 0x10de;

constexpr unsigned class_3d = 0x0302;
constexpr unsigned class_display = 0x0380;
constexpr unsigned class_accelerator = 0x1200;
constexpr unsigned class_infiniband = 0x0207;
constexpr unsigned class_infiniband_bus = 0x0c06;
constexpr unsigned class_fabric = 0x0208;

}  // namespace

std::optional<GpuVendor> gpu_vendor_of(unsigned pci_vendor, unsigned pci_class) {
  const bool graphics =
      pci_class == pci_class_vga || pci_class == class_3d || pci_class == class_display;
  if (pci_vendor == vendor_intel) {
    // Intel's accelerators are neural engines and the like.
    return graphics ? std::optional(GpuVendor::intel) : std::nullopt;
  }
  if ((graphics || pci_class == class_accelerator) &&
      (pci_vendor == vendor_nvidia || pci_vendor == vendor_amd)) {
    return pci_vendor == vendor_nvidia ? GpuVendor::nvidia : GpuVendor::amd;
  }
  return std::nullopt;
}

std::optional<NicKind> nic_kind_of(unsigned pci_vendor, unsigned pci_class, bool has_rdma) {
  if (pci_vendor == vendor_cray) {
    return NicKind::slingshot;
  }
  if (pci_class == class_infiniband || pci_class == class_infiniband_bus) {
    return NicKind::infiniband;
  }
  if (pci_class == class_fabric) {
    return NicKind::omnipath;
  }
  if (has_rdma) {
    return pci_vendor == vendor_amazon ? NicKind::efa : NicKind::roce;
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
