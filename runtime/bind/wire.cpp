// A record is JSON, in which a struct is the array of its fields.
#include "runtime/bind/wire.hpp"

#include <nlohmann/json.hpp>

#include <tuple>
#include <type_traits>

namespace rankbind {
namespace {

using nlohmann::json;

// Raise it whenever a record changes.
constexpr std::string_view layout = "rb3";

struct AnyField {
  template <typename T>
  operator T() const {  // NOLINT(google-explicit-constructor)
    return {};
  }
};

// Counted by the compiler, so that a new field cannot be left out.
template <typename T, typename... Fields>
constexpr std::size_t field_count() {
  if constexpr (requires { T{Fields{}..., AnyField{}}; }) {
    return field_count<T, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

template <typename T>
auto fields(T& record) {
  constexpr std::size_t count = field_count<std::remove_const_t<T>>();
  if constexpr (count == 2) {
    auto& [a, b] = record;
    return std::tie(a, b);
  } else if constexpr (count == 3) {
    auto& [a, b, c] = record;
    return std::tie(a, b, c);
  } else if constexpr (count == 4) {
    auto& [a, b, c, d] = record;
    return std::tie(a, b, c, d);
  } else if constexpr (count == 5) {
    auto& [a, b, c, d, e] = record;
    return std::tie(a, b, c, d, e);
  } else if constexpr (count == 6) {
    auto& [a, b, c, d, e, f] = record;
    return std::tie(a, b, c, d, e, f);
  } else if constexpr (count == 7) {
    auto& [a, b, c, d, e, f, g] = record;
    return std::tie(a, b, c, d, e, f, g);
  } else if constexpr (count == 8) {
    auto& [a, b, c, d, e, f, g, h] = record;
    return std::tie(a, b, c, d, e, f, g, h);
  } else if constexpr (count == 9) {
    auto& [a, b, c, d, e, f, g, h, i] = record;
    return std::tie(a, b, c, d, e, f, g, h, i);
  } else if constexpr (count == 10) {
    auto& [a, b, c, d, e, f, g, h, i, j] = record;
    return std::tie(a, b, c, d, e, f, g, h, i, j);
  } else if constexpr (count == 11) {
    auto& [a, b, c, d, e, f, g, h, i, j, k] = record;
    return std::tie(a, b, c, d, e, f, g, h, i, j, k);
  } else {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l] = record;
    return std::tie(a, b, c, d, e, f, g, h, i, j, k, l);
  }
}

}  // namespace

template <typename T>
  requires std::is_aggregate_v<T>
void to_json(json& out, const T& record) {
  out = fields(record);
}

template <typename T>
  requires std::is_aggregate_v<T>
void from_json(const json& in, T& record) {
  std::size_t next = 0;
  std::apply([&](auto&... field) { (in.at(next++).get_to(field), ...); }, fields(record));
}

template <typename Id>
void to_json(json& out, const IdSet<Id>& set) {
  out = set.to_list();
}

template <typename Id>
void from_json(const json& in, IdSet<Id>& set) {
  set = IdSet<Id>::from_list(in.get_ref<const std::string&>()).value();
}

}  // namespace rankbind

// nlohmann-json has no std::optional before 3.12.
template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) {
    out = value ? json(*value) : json();
  }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<T>());
  }
};

namespace rankbind {

template <typename Record>
std::string encode(const Record& record) {
  return std::string(layout) + json(record).dump(-1, ' ', true, json::error_handler_t::replace);
}

template <typename Record>
std::optional<Record> decode(std::string_view text) {
  if (!text.starts_with(layout)) {
    return std::nullopt;
  }
  try {
    return json::parse(text.substr(layout.size())).get<Record>();
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

template std::string encode(const bool&);
template std::string encode(const std::vector<RankRecord>&);
template std::string encode(const Applied&);
template std::string encode(const Decision&);
template std::string encode(const HostOutcome&);
template std::string encode(const HostSummary&);
template std::string encode(const Inheritance&);
template std::string encode(const JobMap&);
template std::string encode(const RankSettings&);
template std::string encode(const LocalRank&);
template std::string encode(const MachineRecord&);
template std::string encode(const MapEntry&);
template std::string encode(const SurveyResult&);
template std::optional<bool> decode(std::string_view);
template std::optional<std::vector<RankRecord>> decode(std::string_view);
template std::optional<Applied> decode(std::string_view);
template std::optional<Decision> decode(std::string_view);
template std::optional<HostOutcome> decode(std::string_view);
template std::optional<HostSummary> decode(std::string_view);
template std::optional<Inheritance> decode(std::string_view);
template std::optional<JobMap> decode(std::string_view);
template std::optional<RankSettings> decode(std::string_view);
template std::optional<LocalRank> decode(std::string_view);
template std::optional<MachineRecord> decode(std::string_view);
template std::optional<MapEntry> decode(std::string_view);
template std::optional<SurveyResult> decode(std::string_view);

}  // namespace rankbind
