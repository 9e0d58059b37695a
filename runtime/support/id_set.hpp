#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/support/ids.hpp"

namespace rankbind {

// Ids that are read from text must be below this. Linux itself stops at 8192 CPUs.
constexpr std::size_t id_limit = 65536;

// A set of small ids of one kind: CpuId, NumaId, or std::size_t for plain indices.
template <typename Id>
class IdSet {
 public:
  IdSet() = default;
  static IdSet of(const std::vector<Id>& ids);

  // From "0-3,8" or "0-6:2". Spaces and semicolons also separate.
  static std::optional<IdSet> from_list(std::string_view text);
  // From a hexadecimal mask: "0xff00", or the kernel's 32-bit groups, "000000ff,ffff0000".
  static std::optional<IdSet> from_mask(std::string_view text);

  [[nodiscard]] std::string to_list() const;
  [[nodiscard]] std::string to_mask() const;
  [[nodiscard]] std::vector<Id> ids() const;

  void insert(Id id);
  [[nodiscard]] bool contains(Id id) const;
  [[nodiscard]] bool empty() const { return words_.empty(); }
  [[nodiscard]] std::size_t size() const;
  // The lowest id of a set that is not empty.
  [[nodiscard]] Id first() const;
  [[nodiscard]] bool intersects(const IdSet& other) const;
  [[nodiscard]] bool includes(const IdSet& other) const;

  IdSet& operator|=(const IdSet& other);
  IdSet& operator&=(const IdSet& other);
  IdSet& operator-=(const IdSet& other);
  friend IdSet operator|(IdSet a, const IdSet& b) {
    a |= b;
    return a;
  }
  friend IdSet operator&(IdSet a, const IdSet& b) {
    a &= b;
    return a;
  }
  friend IdSet operator-(IdSet a, const IdSet& b) {
    a -= b;
    return a;
  }
  auto operator<=>(const IdSet&) const = default;

 private:
  void drop_empty_words();

  std::vector<std::uint64_t> words_;  // never ends in zero, so equal sets compare equal
};

using CpuSet = IdSet<CpuId>;
using NumaSet = IdSet<NumaId>;
using IndexSet = IdSet<std::size_t>;

}  // namespace rankbind
