// These XML fragments STAND IN for machines with such cores and devices.
#include "runtime/machine/hwloc_source.hpp"
#include "tests/unit/helpers.hpp"

namespace rankbind {
namespace {

// Three cores of one thread.
std::string machine_xml(const std::string& devices, const std::string& kinds = "") {
  const auto start = [](const char* type, int index, int mask) {
    return fmt::format(R"(<object type="{0}" os_index="{1}" cpuset="0x{2}" complete_cpuset="0x{2}")"
                       R"( nodeset="0x1" complete_nodeset="0x1">)",
                       type, index, mask);
  };
  std::string xml = start("Machine", 0, 7) + start("NUMANode", 0, 7) + "</object>";
  for (const int cpu : {0, 1, 2}) {
    xml += start("Core", cpu, 1 << cpu) + start("PU", cpu, 1 << cpu) + "</object></object>";
  }
  return fmt::format(R"(<topology version="2.0">{}{}</object>{}</topology>)", xml, devices, kinds);
}

TEST(Hwloc, KindsThatItCannotRankAreOrderedBySpeed) {
  // Two kinds with one base frequency defeat its ranking.
  const auto kind = [](int mask, int base, int top) {
    return fmt::format(R"(<cpukind cpuset="0x{}"><info name="FrequencyBaseMHz" value="{}"/>)"
                       R"(<info name="FrequencyMaxMHz" value="{}"/></cpukind>)",
                       mask, base, top);
  };
  const Machine machine = read_hwloc_xml(
      machine_xml("", kind(1, 3200, 5100) + kind(2, 3200, 5200) + kind(4, 2400, 3900)), "m");
  EXPECT_EQ(machine.cores.at(0).kind, 0);
  EXPECT_EQ(machine.cores.at(1).kind, 0);
  EXPECT_EQ(machine.cores.at(2).kind, 1);
}

}  // namespace
}  // namespace rankbind
