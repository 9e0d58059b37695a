// How much host memory a run may take, in bytes. Infinite where nothing is known.
#pragma once

#include <filesystem>

namespace stencil {

// For all ranks of this host together: what the kernel can free, within the job's cgroup limits.
// `root` holds proc/ and sys/.
double host_capacity(const std::filesystem::path& root = "/");

// For this process: its address-space limits, and the NUMA nodes that it is strictly bound to.
double process_capacity();

}  // namespace stencil
