#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "runtime/network/network.hpp"

namespace rankbind {

// The text of the file that an Include line names. It must refuse in the end, since a file may
// include itself.
using IncludeReader = std::function<std::string(std::string_view name)>;

// The network in the text of Slurm's topology.conf, tree or block. `source` names the file in
// messages. With no reader, Include lines are refused. Throws InputError.
Network parse_topology_conf(std::string_view text, std::string_view source,
                            const IncludeReader& read_included = {});

}  // namespace rankbind
