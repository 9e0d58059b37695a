#include "runtime/bind/survey.hpp"

#include <algorithm>
#include <map>

#include "runtime/network/host_list.hpp"

namespace rankbind {
namespace {

// Records are ASCII, and so are launchers' labels. With its high bit set, a record can be picked
// out of them. The mark never occurs in UTF-8, such as a login banner's.
constexpr unsigned char high_bit = 0x80;
constexpr char record_mark = '\xff';
constexpr std::size_t line_bytes = 512;

}  // namespace

SurveyResult survey_result(Agreement agreement, const Options& options, bool list_hosts) {
  SurveyResult result{.survey = {.map = std::move(agreement.decision.map)},
                      .warnings = std::move(agreement.warnings),
                      .error = std::move(agreement.error)};
  if (options.report) {
    for (HostSummary& host : agreement.hosts) {
      host.placements.resize(host.ranks.size());  // an unbound host has none
    }
    result.report = report_text(plan_of(agreement), options);
  }
  std::map<std::string_view, std::vector<std::string>> alike;
  for (const HostSummary& host : agreement.hosts) {
    if (!host.records.empty()) {
      alike[host.records].push_back(host.name);
    }
  }
  for (auto& [records, names] : alike) {
    std::ranges::sort(names);
    names.erase(std::ranges::unique(names).begin(), names.end());
    result.survey.limits.push_back({name_hosts(names), std::string(records)});
  }
  if (list_hosts) {
    result.hosts = std::move(agreement.hosts);
  }
  return result;
}

std::string to_output(const SurveyResult& result) {
  std::string output(1, record_mark);
  for (const char letter : encode(result)) {
    output += static_cast<char>(letter | high_bit);
    output += output.size() % line_bytes == 0 ? "\n" : "";
  }
  return output + record_mark + '\n';
}

std::optional<SurveyResult> find_survey_result(std::string_view output) {
  const std::size_t start = output.find(record_mark) + 1;
  std::string text;
  for (const char letter : output.substr(start, output.rfind(record_mark) - start)) {
    if ((letter & high_bit) != 0) {
      text += static_cast<char>(letter & (high_bit - 1));
    }
  }
  return decode<SurveyResult>(text);
}

std::string settings_text(RankSettings settings) {
  std::string text = encode(settings);
  const auto if_too_long = [&](const auto& shorten) {
    if (text.size() > max_variable_bytes) {
      shorten();
      text = encode(settings);
    }
  };
  if (settings.survey) {
    if_too_long([&] { settings.survey->map.clear(); });
    if_too_long([&] { settings.survey->limits.clear(); });
  }
  if_too_long([&] { settings.machine.reset(); });
  if_too_long([] {
    throw InputError(
        "--order-gpus needs a longer command line than Linux allows for this many ranks; leave it "
        "out, or launch with `--export hostfile` and `rankbind exec --plan`");
  });
  return text;
}

}  // namespace rankbind
