#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>

namespace stencil {

// Doubles on pages of their own, which get memory when they are first touched.
class Pages {
 public:
  // `node` overrides the process's memory policy, where that node has memory that it may use.
  Pages(std::size_t count, std::optional<int> node);

  [[nodiscard]] double* data() const { return data_.get(); }

  // How many pages of an even sample lie on each NUMA node. Empty if the kernel will not say.
  [[nodiscard]] std::map<int, int> sample_nodes() const;

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(double* data) const;
  };

  std::unique_ptr<double, Unmap> data_;
};

}  // namespace stencil
