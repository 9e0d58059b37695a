#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "runtime/network/network.hpp"
#include "runtime/support/files.hpp"

namespace rankbind {

constexpr std::size_t network_file_limit = 4 * mebibyte;

// The first topology with `cluster_default: true`, or else the first of all. `source` names the
// file in messages. Throws InputError. It is in rankbind_topology_yaml, which alone needs yaml-cpp.
Network parse_topology_yaml(const std::string& text, std::string_view source);

using YamlParser = Network (*)(const std::string& text, std::string_view source);

// Slurm's topology.conf or topology.yaml, told apart by content. Throws InputError.
Network read_network_file(const std::filesystem::path& path,
                          YamlParser parse_yaml = parse_topology_yaml);

}  // namespace rankbind
