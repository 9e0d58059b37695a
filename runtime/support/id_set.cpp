#include "runtime/support/id_set.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

constexpr std::size_t word_bits = 64;

// "0 - 3" is one range, though spaces separate elsewhere.
std::string close_up_ranges(std::string_view text) {
  std::string closed;
  for (std::size_t dash = text.find('-'); dash != std::string_view::npos; dash = text.find('-')) {
    closed.append(trim(text.substr(0, dash))).push_back('-');
    text.remove_prefix(dash + 1);
  }
  return closed.append(trim(text));
}

}  // namespace

template <typename Id>
IdSet<Id> IdSet<Id>::of(const std::vector<Id>& ids) {
  IdSet set;
  for (const Id id : ids) {
    set.insert(id);
  }
  return set;
}

template <typename Id>
std::optional<IdSet<Id>> IdSet<Id>::from_list(std::string_view text) {
  constexpr std::size_t none = std::string_view::npos;
  IdSet set;
  const std::string closed = close_up_ranges(text);
  for (const std::string_view piece : split(closed, ",; \t\n")) {
    const std::size_t colon = piece.find(':');
    const std::string_view range = piece.substr(0, colon);
    const std::size_t dash = range.find('-');
    const auto low = parse_integer<std::size_t>(range.substr(0, dash));
    const auto high = dash == none ? low : parse_integer<std::size_t>(range.substr(dash + 1));
    const auto step = colon == none ? 1U : parse_integer<unsigned>(piece.substr(colon + 1));
    if (!low || !high || !step || *low > *high || *high >= id_limit || *step == 0 ||
        (colon != none && dash == none)) {
      return std::nullopt;
    }
    for (std::size_t id = *low; id <= *high; id += *step) {
      set.insert(static_cast<Id>(id));
    }
  }
  return set;
}

template <typename Id>
std::optional<IdSet<Id>> IdSet<Id>::from_mask(std::string_view text) {
  const std::vector<std::string_view> groups = split(text, ",");
  IdSet set;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    std::string_view digits = groups[groups.size() - 1 - group];
    if (digits.starts_with("0x") || digits.starts_with("0X")) {
      digits.remove_prefix(2);
    }
    if (digits.empty() || (groups.size() > 1 && digits.size() > 8)) {
      return std::nullopt;
    }
    for (std::size_t place = 0; place < digits.size(); ++place) {
      const auto digit = parse_integer<unsigned>(digits.substr(digits.size() - 1 - place, 1), 16);
      const std::size_t base = (group * 32) + (place * 4);
      if (!digit || base >= id_limit) {
        return std::nullopt;
      }
      for (unsigned bits = *digit; bits != 0; bits &= bits - 1) {
        set.insert(static_cast<Id>(base + std::countr_zero(bits)));
      }
    }
  }
  return groups.empty() ? std::nullopt : std::optional(set);
}

template <typename Id>
std::string IdSet<Id>::to_list() const {
  const std::vector<Id> all = ids();
  std::string text;
  for (std::size_t low = 0, high = 0; low < all.size(); low = ++high) {
    while (high + 1 < all.size() && number(all[high + 1]) == number(all[high]) + 1) {
      ++high;
    }
    text += fmt::format("{}{}", low == 0 ? "" : ",", number(all[low]));
    if (high > low) {
      text += fmt::format("-{}", number(all[high]));
    }
  }
  return text;
}

template <typename Id>
std::string IdSet<Id>::to_mask() const {
  std::string text = fmt::format("0x{:x}", empty() ? 0 : words_.back());
  for (std::size_t word = words_.size(); word > 1; --word) {
    text += fmt::format("{:016x}", words_[word - 2]);
  }
  return text;
}

template <typename Id>
std::vector<Id> IdSet<Id>::ids() const {
  std::vector<Id> all;
  for (std::size_t word = 0; word < words_.size(); ++word) {
    for (std::uint64_t bits = words_[word]; bits != 0; bits &= bits - 1) {
      all.push_back(static_cast<Id>((word * word_bits) + std::countr_zero(bits)));
    }
  }
  return all;
}

template <typename Id>
void IdSet<Id>::insert(Id id) {
  const std::size_t word = number(id) / word_bits;
  words_.resize(std::max(words_.size(), word + 1));
  words_[word] |= std::uint64_t{1} << (number(id) % word_bits);
}

template <typename Id>
bool IdSet<Id>::contains(Id id) const {
  const std::size_t word = number(id) / word_bits;
  return word < words_.size() && ((words_[word] >> (number(id) % word_bits)) & 1) != 0;
}

template <typename Id>
std::size_t IdSet<Id>::size() const {
  std::size_t count = 0;
  for (const std::uint64_t word : words_) {
    count += std::popcount(word);
  }
  return count;
}

template <typename Id>
Id IdSet<Id>::first() const {
  std::size_t word = 0;
  while (words_.at(word) == 0) {
    ++word;
  }
  return static_cast<Id>((word * word_bits) + std::countr_zero(words_[word]));
}

template <typename Id>
bool IdSet<Id>::intersects(const IdSet& other) const {
  for (std::size_t word = 0; word < std::min(words_.size(), other.words_.size()); ++word) {
    if ((words_[word] & other.words_[word]) != 0) {
      return true;
    }
  }
  return false;
}

template <typename Id>
bool IdSet<Id>::includes(const IdSet& other) const {
  return other.words_.size() <= words_.size() &&
         std::equal(other.words_.begin(), other.words_.end(), words_.begin(),
                    [](std::uint64_t theirs, std::uint64_t ours) { return (theirs & ~ours) == 0; });
}

template <typename Id>
IdSet<Id>& IdSet<Id>::operator|=(const IdSet& other) {
  words_.resize(std::max(words_.size(), other.words_.size()));
  for (std::size_t word = 0; word < other.words_.size(); ++word) {
    words_[word] |= other.words_[word];
  }
  return *this;
}

template <typename Id>
IdSet<Id>& IdSet<Id>::operator&=(const IdSet& other) {
  words_.resize(std::min(words_.size(), other.words_.size()));
  for (std::size_t word = 0; word < words_.size(); ++word) {
    words_[word] &= other.words_[word];
  }
  drop_empty_words();
  return *this;
}

template <typename Id>
IdSet<Id>& IdSet<Id>::operator-=(const IdSet& other) {
  for (std::size_t word = 0; word < std::min(words_.size(), other.words_.size()); ++word) {
    words_[word] &= ~other.words_[word];
  }
  drop_empty_words();
  return *this;
}

template <typename Id>
void IdSet<Id>::drop_empty_words() {
  while (!words_.empty() && words_.back() == 0) {
    words_.pop_back();
  }
}

template class IdSet<CpuId>;
template class IdSet<NumaId>;
template class IdSet<std::size_t>;

}  // namespace rankbind
