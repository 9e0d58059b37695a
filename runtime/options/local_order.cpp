#include "runtime/options/local_order.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/support/error.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

[[noreturn]] void refuse() {
  throw InputError("list each local rank once, as in 0,2,1,3");
}

template <typename Number>
std::vector<Number> numbers_in(std::string_view list) {
  std::vector<Number> numbers;
  for (const std::string_view word : split(list, ", ")) {
    const auto value = parse_integer<unsigned>(word);
    if (!value) {
      refuse();
    }
    numbers.push_back(static_cast<Number>(*value));
  }
  if (numbers.empty()) {
    refuse();
  }
  return numbers;
}

}  // namespace

std::vector<LocalOrder> parse_local_orders(std::string_view text) {
  std::vector<LocalOrder> orders;
  for (const std::string_view item : split(text, "/")) {
    const std::size_t at = item.find('@');
    LocalOrder order{.permutation = numbers_in<std::size_t>(item.substr(0, at))};
    if (at != std::string_view::npos) {
      order.ranks = numbers_in<Rank>(item.substr(at + 1));
    }
    std::vector<std::size_t> sorted = order.permutation;
    std::ranges::sort(sorted);
    if (sorted.back() >= sorted.size() || std::ranges::adjacent_find(sorted) != sorted.end()) {
      refuse();
    }
    orders.push_back(std::move(order));
  }
  if (orders.empty()) {
    refuse();
  }
  return orders;
}

std::string to_string(const std::vector<LocalOrder>& orders) {
  std::vector<std::string> items;
  for (const LocalOrder& order : orders) {
    std::string& item = items.emplace_back(fmt::format("{}", fmt::join(order.permutation, ",")));
    for (std::size_t i = 0; i < order.ranks.size(); ++i) {
      item += fmt::format("{}{}", i == 0 ? '@' : ',', number(order.ranks[i]));
    }
  }
  return join(items, "/");
}

std::vector<std::size_t> permutation_for(const std::vector<LocalOrder>& orders, Rank rank) {
  const auto found = std::ranges::find_if(orders, [&](const LocalOrder& order) {
    return order.ranks.empty() || std::ranges::count(order.ranks, rank) > 0;
  });
  return found == orders.end() ? std::vector<std::size_t>{} : found->permutation;
}

}  // namespace rankbind
