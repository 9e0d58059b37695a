// What topology.conf and topology.yaml both say, and how it becomes a Network.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/network/network.hpp"

namespace rankbind {

// Collects the entries of one topology, in any order. `where` names an entry's file and line in
// messages. Lists are Slurm host lists, and may be empty. Every function throws InputError.
class Wiring {
 public:
  void add_switch(std::string_view name, std::string_view hosts, std::string_view switches,
                  const std::string& where);
  void add_block(std::string_view name, std::string_view hosts, const std::string& where);
  void set_block_sizes(std::string_view sizes, const std::string& where);

  // `source` names the file.
  [[nodiscard]] Network network(std::string_view source) const;

 private:
  struct Group {
    std::string name;
    std::string where;
    std::vector<std::uint32_t> hosts;
    std::vector<std::string> switches;
  };

  void add_group(bool is_block, std::string_view name, std::string_view hosts,
                 const std::string& where);
  std::vector<std::string> expand(std::string_view list, const std::string& where);
  [[nodiscard]] std::vector<std::vector<std::uint32_t>> child_switches() const;
  [[nodiscard]] std::vector<std::vector<std::uint32_t>> switches_by_height(
      const std::vector<std::vector<std::uint32_t>>& children) const;
  [[nodiscard]] std::vector<Level> switch_levels() const;
  [[nodiscard]] std::vector<Level> block_levels() const;

  bool blocks_ = false;
  std::vector<Group> groups_;
  std::unordered_map<std::string, std::uint32_t> group_numbers_;
  std::vector<std::string> hosts_;
  std::unordered_map<std::string, std::uint32_t> host_numbers_;
  std::vector<std::size_t> block_sizes_;
  std::size_t names_expanded_ = 0;
};

}  // namespace rankbind
