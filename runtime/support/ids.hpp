#pragma once

#include <cstddef>

namespace rankbind {

// The operating system's number for a hardware thread.
enum class CpuId : unsigned {};

// The operating system's number for a NUMA node.
enum class NumaId : unsigned {};

// A process's number in the whole job.
enum class Rank : unsigned {};

template <typename Id>
constexpr std::size_t number(Id id) {
  return static_cast<std::size_t>(id);
}

}  // namespace rankbind
