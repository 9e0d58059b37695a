#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/support/environment.hpp"

namespace rankbind {

// A host that a job may use.
struct OfferedHost {
  std::string name;
  std::optional<std::size_t> slots;  // the ranks it takes; nothing where that is left to its cores

  bool operator==(const OfferedHost&) const = default;
};

// The hosts of an Open MPI hostfile, each once, in the order of their first lines. As in Open MPI,
// a further line for a host adds one slot. Hosts with slots=0 are left out. `source` names the
// file in messages. Both throw InputError.
std::vector<OfferedHost> parse_hostfile(std::string_view text, std::string_view source);
std::vector<OfferedHost> read_hostfile(const std::filesystem::path& path);

// The hosts of the Slurm job that these variables describe; none outside a job. Slots are the
// job's tasks on each host, or failing that as many as fit its CPUs. Throws InputError.
std::vector<OfferedHost> allocated_hosts(const Environment& environment);

}  // namespace rankbind
