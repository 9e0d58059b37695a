#pragma once

#include <string_view>
#include <vector>

namespace rankbind {

struct KeyValue {
  std::string_view key;
  std::string_view value;  // empty for a bare word
};

// The words of a line such as `n1 slots = 4 Nodes="a,b" Switches=s[1, 2], t`. They point into it.
std::vector<KeyValue> key_values_in(std::string_view line);

}  // namespace rankbind
