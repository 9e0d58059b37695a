// A number is its digits and a comma; text is its length and then its bytes; a list is its length
// and then its items; a struct is its fields. A general format would cost rank 0 of a large job
// several times as much to read.
#include "pmix/wire.hpp"

#include <cstdint>
#include <tuple>
#include <type_traits>

#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

// Raise it whenever a record changes.
constexpr std::uint32_t layout_version = 1;
constexpr std::size_t checksum_digits = 8;

// FNV-1a.
std::uint32_t checksum(std::string_view body) {
  std::uint32_t hash = 2166136261U + layout_version;
  for (const char letter : body) {
    hash = (hash ^ static_cast<unsigned char>(letter)) * 16777619U;
  }
  return hash;
}

template <typename T, typename... Types>
constexpr bool is_any_of = (std::is_same_v<std::remove_const_t<T>, Types> || ...);

// Structured bindings stop compiling when a struct gains a field, so none can be left out
// unnoticed.
template <typename T>
auto fields(T& record) {
  if constexpr (is_any_of<T, Warning, Fault, MachineRecord, MemoryPlacement, NodePlan>) {
    auto& [a, b] = record;
    return std::tie(a, b);
  } else if constexpr (is_any_of<T, Place, GpuLink, CpuGroup, AssignedNic, JobMap>) {
    auto& [a, b, c] = record;
    return std::tie(a, b, c);
  } else if constexpr (is_any_of<T, PciAddress, NumaDomain, CpuGrant, Inheritance>) {
    auto& [a, b, c, d] = record;
    return std::tie(a, b, c, d);
  } else if constexpr (is_any_of<T, Core, RankRecord>) {
    auto& [a, b, c, d, e] = record;
    return std::tie(a, b, c, d, e);
  } else if constexpr (is_any_of<T, Nic, Placement, MapEntry>) {
    auto& [a, b, c, d, e, f] = record;
    return std::tie(a, b, c, d, e, f);
  } else if constexpr (is_any_of<T, Machine, AssignedGpu>) {
    auto& [a, b, c, d, e, f, g] = record;
    return std::tie(a, b, c, d, e, f, g);
  } else if constexpr (is_any_of<T, HostNews>) {
    auto& [a, b, c, d, e, f, g, h] = record;
    return std::tie(a, b, c, d, e, f, g, h);
  } else {
    static_assert(is_any_of<T, Gpu>);
    auto& [a, b, c, d, e, f, g, h, i] = record;
    return std::tie(a, b, c, d, e, f, g, h, i);
  }
}

template <typename T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;

class Writer {
 public:
  template <Number T>
  void put(const T& value) {
    text_ += fmt::format_int(static_cast<std::int64_t>(value)).c_str();
    text_ += ',';
  }
  void put(const std::string& text) {
    put(text.size());
    text_ += text;
  }
  template <typename Id>
  void put(const IdSet<Id>& set) {
    put(set.to_list());
  }
  template <typename T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) {
      put(*value);
    }
  }
  template <typename T>
  void put(const std::vector<T>& items) {
    put(items.size());
    for (const T& item : items) {
      put(item);
    }
  }
  template <typename T, typename Order>
  void put(const std::map<std::string, T, Order>& entries) {
    put(entries.size());
    for (const auto& [name, value] : entries) {
      put(name);
      put(value);
    }
  }
  template <typename T>
  void put(const T& record) {
    std::apply([this](const auto&... field) { (this->put(field), ...); }, fields(record));
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// After the first fault it reads zeros, so callers need check only at the end.
class Reader {
 public:
  explicit Reader(std::string_view text) : rest_(text) {}

  template <Number T>
  void get(T& value) {
    std::int64_t read = 0;
    const char* const first = rest_.data();
    const auto [end, error] = std::from_chars(first, first + rest_.size(), read);
    rest_.remove_prefix(end - first);
    require(error == std::errc{} && rest_.starts_with(','));
    rest_.remove_prefix(intact_ ? 1 : 0);
    value = static_cast<T>(intact_ ? read : 0);
  }
  void get(std::string& text) {
    text = rest_.substr(0, length());
    rest_.remove_prefix(text.size());
  }
  template <typename Id>
  void get(IdSet<Id>& set) {
    std::string list;
    get(list);
    const auto read = IdSet<Id>::from_list(list);
    require(read.has_value());
    set = read.value_or(IdSet<Id>{});
  }
  template <typename T>
  void get(std::optional<T>& value) {
    bool present = false;
    get(present);
    if (present) {
      get(value.emplace());
    }
  }
  template <typename T>
  void get(std::vector<T>& items) {
    const std::size_t count = length();
    items.clear();
    items.reserve(count);
    while (intact_ && items.size() < count) {
      get(items.emplace_back());
    }
  }
  template <typename T, typename Order>
  void get(std::map<std::string, T, Order>& entries) {
    for (std::size_t left = length(); intact_ && left > 0; --left) {
      std::string name;
      get(name);
      get(entries[name]);
    }
  }
  template <typename T>
  void get(T& record) {
    std::apply([this](auto&... field) { (this->get(field), ...); }, fields(record));
  }

  [[nodiscard]] bool read_whole() const { return intact_ && rest_.empty(); }

 private:
  void require(bool condition) {
    intact_ &= condition;
    rest_ = intact_ ? rest_ : rest_.substr(0, 0);
  }

  // Every item takes at least a byte, which bounds what a damaged length can allocate.
  std::size_t length() {
    std::size_t count = 0;
    get(count);
    require(count <= rest_.size());
    return intact_ ? count : 0;
  }

  std::string_view rest_;
  bool intact_ = true;
};

}  // namespace

std::string seal(std::string_view body) {
  return fmt::format("{:08x}{}", checksum(body), body);
}

template <typename Record>
std::string encode(const Record& record) {
  Writer writer;
  writer.put(record);
  return seal(writer.text());
}

template <typename Record>
std::optional<Record> decode(std::string_view text) {
  const std::string_view body = text.substr(std::min(checksum_digits, text.size()));
  if (parse_integer<std::uint32_t>(text.substr(0, checksum_digits), 16) != checksum(body)) {
    return std::nullopt;
  }
  Reader reader(body);
  Record record;
  reader.get(record);
  return reader.read_whole() ? std::optional(std::move(record)) : std::nullopt;
}

template std::string encode(const RankRecord&);
template std::string encode(const MachineRecord&);
template std::string encode(const HostNews&);
template std::string encode(const NodePlan&);
template std::string encode(const Placement&);
template std::string encode(const MapEntry&);
template std::string encode(const JobMap&);
template std::string encode(const Inheritance&);
template std::optional<RankRecord> decode(std::string_view);
template std::optional<MachineRecord> decode(std::string_view);
template std::optional<HostNews> decode(std::string_view);
template std::optional<NodePlan> decode(std::string_view);
template std::optional<Placement> decode(std::string_view);
template std::optional<MapEntry> decode(std::string_view);
template std::optional<JobMap> decode(std::string_view);
template std::optional<Inheritance> decode(std::string_view);

}  // namespace rankbind
