// libFuzzer's entry point. Include it in one file of a fuzzer, which defines rankbind::fuzz.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace rankbind {

// Any exception that leaves it is a finding.
void fuzz(std::string_view input);

inline void require(bool holds) {
  if (!holds) {
    std::abort();
  }
}

}  // namespace rankbind

// NOLINTNEXTLINE(readability-identifier-naming,misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  rankbind::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
