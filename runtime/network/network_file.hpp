// Link rankbind_network_file for these. It alone needs yaml-cpp.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "runtime/network/network.hpp"
#include "runtime/support/files.hpp"

namespace rankbind {

constexpr std::size_t network_file_limit = 4 * mebibyte;

// Slurm's topology.conf or topology.yaml, told apart by content. Throws InputError.
Network read_network_file(const std::filesystem::path& path);

// The first topology with `cluster_default: true`, or else the first of all. `source` names the
// file in messages. Throws InputError.
Network parse_topology_yaml(const std::string& text, std::string_view source);

}  // namespace rankbind
