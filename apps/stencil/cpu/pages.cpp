#include "apps/stencil/cpu/pages.hpp"

#include <numaif.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <vector>

namespace stencil {

Pages::Pages(std::size_t count, std::optional<int> node)
    : data_(nullptr, Unmap{count * sizeof(double)}) {
  const std::size_t bytes = data_.get_deleter().bytes;
  void* const memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    throw std::bad_alloc();
  }
  data_.reset(static_cast<double*>(memory));

  // Both calls are advice. If one fails the run is still right, and the report shows the nodes.
  madvise(memory, bytes, MADV_HUGEPAGE);
  if (node) {
    constexpr std::size_t bits = 8 * sizeof(unsigned long);
    std::vector<unsigned long> mask(*node / bits + 1);
    mask.back() = 1UL << (*node % bits);
    mbind(memory, bytes, MPOL_PREFERRED, mask.data(), mask.size() * bits + 1, 0);
  }
}

std::map<int, int> Pages::sample_nodes() const {
  constexpr std::size_t most_samples = 1024;
  const std::size_t page = sysconf(_SC_PAGESIZE) / sizeof(double);
  const std::size_t pages = (data_.get_deleter().bytes / sizeof(double) + page - 1) / page;
  std::vector<void*> addresses(std::min(pages, most_samples));
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    addresses[i] = data() + i * pages / addresses.size() * page;
  }
  std::vector<int> nodes(addresses.size(), -1);
  std::map<int, int> counts;
  if (move_pages(0, addresses.size(), addresses.data(), nullptr, nodes.data(), 0) == 0) {
    for (const int node : nodes) {
      if (node >= 0) {
        ++counts[node];
      }
    }
  }
  return counts;
}

void Pages::Unmap::operator()(double* data) const {
  munmap(data, bytes);
}

}  // namespace stencil
