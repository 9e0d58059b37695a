#include "runtime/network/network_file.hpp"

#include "runtime/network/topology_conf.hpp"
#include "runtime/support/lines.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

// Every line of a topology.conf starts with a key and '='.
bool is_yaml(std::string_view text) {
  for (Lines lines(text, ""); lines.next();) {
    if (const std::string_view line = lines.before("#"); !line.empty()) {
      return line.find_first_of("-:[{%") < line.find('=');
    }
  }
  return false;
}

}  // namespace

Network read_network_file(const std::filesystem::path& path) {
  const std::string text = read_text_file(path, "network file", network_file_limit);
  const std::string source = "network file " + in_quotes(path.string());
  return is_yaml(text) ? parse_topology_yaml(text, source) : parse_topology_conf(text, source);
}

}  // namespace rankbind
