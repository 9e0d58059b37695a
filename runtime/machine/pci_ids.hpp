// Recognises GPUs and NICs by their PCI vendor and class, and names them as their runtimes do.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/machine/machine.hpp"

namespace rankbind {

namespace pci {

constexpr unsigned vendor_amazon = 0x1d0f;
constexpr unsigned vendor_amd = 0x1002;
constexpr unsigned vendor_cray = 0x17db;
constexpr unsigned vendor_hpe = 0x1590;
constexpr unsigned vendor_intel = 0x8086;
constexpr unsigned vendor_mellanox = 0x15b3;
constexpr unsigned vendor_nvidia = 0x10de;

// Without the programming interface, which is the last byte in sysfs and in NCCL's files.
constexpr unsigned class_ethernet = 0x0200;
constexpr unsigned class_infiniband = 0x0207;
constexpr unsigned class_fabric = 0x0208;
constexpr unsigned class_vga = 0x0300;
constexpr unsigned class_3d = 0x0302;
constexpr unsigned class_display = 0x0380;
constexpr unsigned class_bridge = 0x0604;
constexpr unsigned class_infiniband_bus = 0x0c06;
constexpr unsigned class_accelerator = 0x1200;

}  // namespace pci

// A VGA-class device counts here, though it may be only a console.
std::optional<GpuVendor> gpu_vendor_of(unsigned pci_vendor, unsigned pci_class);

// An Ethernet adapter counts only if it has an RDMA device, or is Slingshot's.
std::optional<NicKind> nic_kind_of(unsigned pci_vendor, unsigned pci_class, bool has_rdma);

// As ROCR_VISIBLE_DEVICES takes it; empty for 0, which devices without an id report.
std::string amd_uuid(std::uint64_t unique_id);

// A UUID that several partitions report cannot select one of them.
void forget_repeated_uuids(std::vector<Gpu>& gpus);

}  // namespace rankbind
