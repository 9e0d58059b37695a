#include "apps/stencil/job/capacity.hpp"

#include <numaif.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <limits>
#include <string>

namespace stencil {
namespace {

namespace fs = std::filesystem;

constexpr double unlimited = std::numeric_limits<double>::infinity();

// The figure that follows `key` in a meminfo file.
double meminfo_bytes(const fs::path& path, const std::string& key) {
  std::ifstream file(path);
  for (std::string word; file >> word;) {
    if (double kibibytes = 0; word == key && file >> kibibytes) {
      return kibibytes * 1024;
    }
  }
  return unlimited;
}

// A limit on any group above this one applies too. "max" is not a number, and so no limit.
double cgroup_limit(fs::path directory, const fs::path& group, const char* name) {
  double least = unlimited;
  for (const fs::path& part : "." / group.relative_path()) {
    directory /= part;
    if (double limit = 0; std::ifstream(directory / name) >> limit) {
      least = std::min(least, limit);
    }
  }
  return least;
}

double bound_nodes_capacity() {
  constexpr std::size_t bits = 8 * sizeof(unsigned long);
  constexpr int mode_bits = 0xff;  // flags, such as numactl's --balancing, lie above them
  std::array<unsigned long, 1024 / bits> mask{};
  int policy = 0;
  if (get_mempolicy(&policy, mask.data(), mask.size() * bits + 1, nullptr, 0) != 0 ||
      (policy & mode_bits) != MPOL_BIND) {
    return unlimited;
  }
  double bytes = 0;
  for (std::size_t node = 0; node < mask.size() * bits; ++node) {
    if ((mask[node / bits] >> node % bits & 1) != 0) {
      bytes += meminfo_bytes("/sys/devices/system/node/node" + std::to_string(node) + "/meminfo",
                             "MemTotal:");
    }
  }
  return bytes;
}

}  // namespace

double host_capacity(const fs::path& root) {
  double least = meminfo_bytes(root / "proc/meminfo", "MemAvailable:");
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(groups, id, ':') &&
                                           std::getline(groups, controllers, ':') &&
                                           std::getline(groups, group);) {
    if (controllers.empty()) {
      least = std::min(least, cgroup_limit(root / "sys/fs/cgroup", group, "memory.max"));
    } else if (controllers == "memory") {
      least = std::min(least,
                       cgroup_limit(root / "sys/fs/cgroup/memory", group, "memory.limit_in_bytes"));
    }
  }
  return least;
}

double process_capacity() {
  double least = bound_nodes_capacity();
  for (const auto& [resource, used] :
       {std::pair{RLIMIT_AS, "VmSize:"}, std::pair{RLIMIT_DATA, "VmData:"}}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
      const double left =
          static_cast<double>(limit.rlim_cur) - meminfo_bytes("/proc/self/status", used);
      least = left < 0 ? least : std::min(least, left);
    }
  }
  return least;
}

}  // namespace stencil
