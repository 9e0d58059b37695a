#include "runtime/network/network_file.hpp"
#include "tests/fuzz/fuzzer.hpp"
#include "tests/fuzz/refusals.hpp"

void rankbind::fuzz(std::string_view input) {
  const auto network =
      unless_refused([&] { return parse_topology_yaml(std::string(input), "file"); });
  require(!network || network->levels.back().group_of.size() == network->hosts.size());
}
