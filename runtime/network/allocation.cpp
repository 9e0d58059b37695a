#include "runtime/network/allocation.hpp"

#include <algorithm>
#include <unordered_map>

#include "runtime/network/host_list.hpp"
#include "runtime/network/key_values.hpp"
#include "runtime/support/error.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/lines.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

constexpr std::size_t slot_limit = 65536;

std::optional<std::size_t> parse_slots(std::string_view text) {
  const auto slots = parse_integer<std::size_t>(text);
  return slots && *slots <= slot_limit ? slots : std::nullopt;
}

struct HostLine {
  std::string_view name;
  std::optional<std::size_t> slots;
  std::optional<std::size_t> max_slots;
};

HostLine parse_host_line(const std::vector<KeyValue>& words, const Lines& lines) {
  HostLine line{.name = words.front().key};
  if (!is_host_name(line.name) || !words.front().value.empty()) {
    throw InputError("{}: {} is no host name; write one host a line, as in 'n1 slots=4'",
                     lines.where(), in_quotes(line.name));
  }
  for (std::size_t i = 1; i < words.size(); ++i) {
    std::string key = lower_case(words[i].key);
    std::ranges::replace(key, '-', '_');
    const bool is_slots = key == "slots" || key == "count" || key == "cpu";
    std::optional<std::size_t>& count = is_slots ? line.slots : line.max_slots;
    if (count || (!is_slots && key != "max_slots" && key != "slots_max")) {
      throw InputError(
          "{}: {} is unknown or repeated; write one host a line, then slots=N or "
          "max_slots=N",
          lines.where(), in_quotes(words[i].key));
    }
    count = parse_slots(words[i].value);
    if (!count) {
      throw InputError("{}: {} is {}; write a whole number up to {}", lines.where(), key,
                       in_quotes(words[i].value), slot_limit);
    }
  }
  if (line.slots && line.max_slots && *line.slots > *line.max_slots) {
    throw InputError("{}: slots={} is above max_slots={}; lower it", lines.where(), *line.slots,
                     *line.max_slots);
  }
  return line;
}

// One count a host, from Slurm's form "4(x2),3". Nothing if the variable is not set.
std::optional<std::vector<std::size_t>> counts_in(const Environment& environment,
                                                  std::string_view variable, std::size_t hosts) {
  const std::optional<std::string> text = lookup(environment, variable);
  if (!text) {
    return std::nullopt;
  }
  const auto misfit = [&] {
    return InputError("{}={} does not give a count for each of the job's {}; correct or unset it",
                      variable, in_quotes(*text), count_of(hosts, "host"));
  };
  std::vector<std::size_t> counts;
  for (const std::string_view item : split(*text, ",")) {
    const std::size_t mark = item.ends_with(')') ? item.find("(x") : std::string_view::npos;
    const auto count = parse_slots(item.substr(0, mark));
    const auto times = parse_integer<std::size_t>(
        mark == std::string_view::npos ? "1" : item.substr(mark + 2, item.size() - mark - 3));
    if (!count || !times || *times > hosts - counts.size()) {
      throw misfit();
    }
    counts.insert(counts.end(), *times, *count);
  }
  if (counts.size() != hosts) {
    throw misfit();
  }
  return counts;
}

// The ranks that each of the job's hosts takes; nothing if Slurm does not say.
std::optional<std::vector<std::size_t>> slots_in_job(const Environment& environment,
                                                     std::size_t hosts) {
  // srun overwrites the job's task counts with the step's, which may cover other hosts.
  const auto step_hosts = lookup(environment, "SLURM_STEP_NODELIST");
  if (step_hosts && step_hosts != lookup(environment, "SLURM_JOB_NODELIST") &&
      lookup(environment, "SLURM_TASKS_PER_NODE") ==
          lookup(environment, "SLURM_STEP_TASKS_PER_NODE")) {
    return std::nullopt;
  }
  if (auto tasks = counts_in(environment, "SLURM_TASKS_PER_NODE", hosts)) {
    return tasks;
  }
  auto counts = counts_in(environment, "SLURM_JOB_CPUS_PER_NODE", hosts);
  const std::string cpus = lookup(environment, "SLURM_CPUS_PER_TASK").value_or("1");
  const std::size_t cpus_a_task = std::max<std::size_t>(parse_slots(cpus).value_or(1), 1);
  for (std::size_t host = 0; counts && host < hosts; ++host) {
    (*counts)[host] /= cpus_a_task;
  }
  return counts;
}

}  // namespace

std::vector<OfferedHost> parse_hostfile(std::string_view text, std::string_view source) {
  std::vector<OfferedHost> hosts;
  std::unordered_map<std::string_view, std::size_t> numbers;
  for (Lines lines(text, source); lines.next();) {
    const std::string_view content = lines.before("#");
    const std::vector<KeyValue> words = key_values_in(content.substr(0, content.find("//")));
    if (words.empty()) {
      continue;
    }
    const HostLine line = parse_host_line(words, lines);
    const auto [entry, is_new] = numbers.emplace(line.name, hosts.size());
    if (is_new) {
      hosts.push_back({std::string(line.name), line.slots ? line.slots : line.max_slots});
    } else if (line.slots) {
      throw InputError("{}: host {} is repeated with a slot count; give it one line with slots=N",
                       lines.where(), in_quotes(line.name));
    } else {
      hosts[entry->second].slots = hosts[entry->second].slots.value_or(1) + 1;
    }
    if (hosts.size() > host_limit) {
      throw InputError("{} names more than {} hosts; check that it is the right file", source,
                       host_limit);
    }
  }
  std::erase_if(hosts, [](const OfferedHost& host) { return host.slots == 0U; });
  if (hosts.empty()) {
    throw InputError("{} offers no host; write one a line, as in 'n1 slots=4'", source);
  }
  return hosts;
}

std::vector<OfferedHost> read_hostfile(const std::filesystem::path& path) {
  return parse_hostfile(read_text_file(path, "hostfile", 64 * mebibyte),
                        "hostfile " + in_quotes(path.string()));
}

std::vector<OfferedHost> allocated_hosts(const Environment& environment) {
  const std::string list = lookup(environment, "SLURM_JOB_NODELIST").value_or("");
  if (list.empty()) {
    return {};
  }
  std::vector<std::string> names;
  try {
    names = expand_host_list(list);
  } catch (const InputError& error) {
    throw InputError("SLURM_JOB_NODELIST: {}", error.what());
  }
  const auto slots = slots_in_job(environment, names.size());
  std::vector<OfferedHost> hosts;
  hosts.reserve(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    hosts.push_back({std::move(names[i]), slots ? std::optional((*slots)[i]) : std::nullopt});
  }
  return hosts;
}

}  // namespace rankbind
