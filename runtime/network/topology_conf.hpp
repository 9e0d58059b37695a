#pragma once

#include <string_view>

#include "runtime/network/network.hpp"

namespace rankbind {

// The network in the text of Slurm's topology.conf, tree or block. `source` names the file in
// messages. Throws InputError.
Network parse_topology_conf(std::string_view text, std::string_view source);

}  // namespace rankbind
