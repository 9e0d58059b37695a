#include "runtime/traffic/monitoring.hpp"

#include <algorithm>

#include "runtime/support/error.hpp"
#include "runtime/support/lines.hpp"
#include "runtime/support/text.hpp"
#include "runtime/traffic/cells.hpp"

namespace rankbind {
namespace {

// Each rank's output starts with this line.
constexpr std::string_view heading = "# POINT TO POINT";

}  // namespace

bool is_monitoring_output(std::string_view text) {
  return text.find(heading) != std::string_view::npos;
}

void Recording::add(std::string_view text, std::string_view source) {
  for (Lines lines(text, source); lines.next();) {
    ranks_added_ += trim(lines.text()) == heading ? 1 : 0;
    // E is the program's messages and I is MPI's own; S and R are one-sided. The lines about
    // collectives repeat what E and I have counted.
    const std::vector<std::string_view> words = split(lines.text(), " \t");
    const std::string_view kind = words.empty() ? "" : words.front();
    const bool is_message = kind == "E" || kind == "I";
    if (!is_message && kind != "S" && kind != "R") {
      continue;
    }
    const auto bytes = words.size() > 4 && words[4] == "bytes"
                           ? parse_integer<std::uint64_t>(words[3])
                           : std::nullopt;
    if (!bytes) {
      throw InputError("{}: {} is not 'KIND FROM TO N bytes'; record the traffic again",
                       lines.where(), in_quotes(lines.text()));
    }
    const Rank from = rank_in(words[1], rank_count_, lines);
    const Rank to = rank_in(words[2], rank_count_, lines);
    Bytes& pair = bytes_[std::minmax(from, to)];
    (is_message ? pair.messages : pair.one_sided) += add_to_total(total_, *bytes, lines);
  }
}

Traffic Recording::traffic(std::string_view source) const {
  if (ranks_added_ != rank_count_) {
    throw InputError(
        "{} covers {} but the job has {}; record at the job's size under a new prefix, and gather "
        "the files of all hosts",
        source, count_of(ranks_added_, "rank"), rank_count_);
  }
  std::vector<Transfer> transfers;
  transfers.reserve(bytes_.size());
  for (const auto& [ranks, bytes] : bytes_) {
    // Some transports carry one-sided data in messages, so a sum could count it twice.
    transfers.push_back({ranks.first, ranks.second, std::max(bytes.messages, bytes.one_sided)});
  }
  return {rank_count_, transfers};
}

}  // namespace rankbind
