#include "apps/stencil/report/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

namespace stencil {
namespace {

std::string count_of(std::size_t count, const char* noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string seconds_text(double seconds) {
  return seconds < 0.9995 ? fmt::format("{:.3g} ms", seconds * 1000)
                          : fmt::format("{:.2f} s", seconds);
}

std::string gpu_text(const GpuFacts& gpu) {
  return fmt::format(
      "{} ({} SMs, {}), power limit {}, driver {} (CUDA {}), CUDA runtime {}", gpu.model,
      gpu.multiprocessors, bytes_text(static_cast<double>(gpu.memory_bytes)),
      gpu.power_limit_watts > 0 ? fmt::format("{:.0f} W", gpu.power_limit_watts) : "unknown",
      gpu.driver_version.empty() ? "unknown" : gpu.driver_version, gpu.cuda_driver_version,
      gpu.cuda_runtime_version);
}

// A line for each way that a GPU was cut, or reason that it was not.
std::set<std::string> domain_lines(const Result& result) {
  std::set<std::string> lines;
  std::map<std::string, std::vector<GpuDomain>> cuts;
  for (const SubdomainResult& subdomain : result.subdomains) {
    const auto& gpu = subdomain.gpu;
    if (gpu && gpu->domain) {
      cuts[fmt::format("{} {} {}", subdomain.rank, gpu->bus_id, gpu->uuid)].push_back(*gpu->domain);
    } else if (gpu && gpu->why_whole) {
      lines.insert("GPU left whole: " + *gpu->why_whole);
    }
  }
  for (const auto& [gpu, domains] : cuts) {
    lines.insert("GPU cut into " + text_of(domains));
  }
  return lines;
}

std::string reading_text(std::optional<double> value, const char* unit) {
  return value ? fmt::format("{:.0f} {}", *value, unit) : "unknown";
}

std::string energy_text(const Result& result) {
  return result.joules_per_update ? fmt::format("{:.3g} nJ", *result.joules_per_update * 1e9)
                                  : "unknown";
}

// What ran where: a line, and on GPUs more for their kinds, their domains and the MIG layout.
std::vector<std::string> hardware_lines(const Result& result) {
  std::set<std::string> hosts;
  std::set<std::string> kinds;
  std::map<std::string, std::set<std::string>> instances;  // of each device
  int threads = 0;
  for (const SubdomainResult& subdomain : result.subdomains) {
    hosts.insert(subdomain.host);
    threads += subdomain.threads.value_or(0);
    if (const auto& gpu = subdomain.gpu) {
      kinds.insert(gpu_text(gpu->facts));
      if (gpu->mig_instance) {
        instances[subdomain.host + " " + gpu->bus_id].insert(gpu->uuid);
      }
    }
  }
  std::vector<std::string> lines{fmt::format(
      "{} in {} on {}, {}, transport {}", count_of(result.subdomains.size(), "subdomain"),
      count_of(result.ranks, result.bound ? "bound rank" : "unbound rank"),
      count_of(hosts.size(), "host"),
      result.simd ? fmt::format("{} ({})", count_of(threads, "CPU thread"), *result.simd) : "GPUs",
      result.transport)};
  if (result.why_no_gpu) {
    lines.push_back("running on the CPU: " + *result.why_no_gpu);
  }
  lines.insert(lines.end(), kinds.begin(), kinds.end());
  std::ranges::copy(domain_lines(result), std::back_inserter(lines));
  if (!kinds.empty()) {
    std::set<std::size_t> counts;
    for (const auto& [device, uuids] : instances) {
      counts.insert(uuids.size());
    }
    lines.push_back(instances.empty() ? "MIG: not in use"
                                      : fmt::format("MIG: instances in use: {} on each of {}",
                                                    fmt::join(counts, " or "),
                                                    count_of(instances.size(), "GPU")));
  }
  return lines;
}

std::string problem_text(const Result& result) {
  return fmt::format("{} {}, {}, halo width {}", result.op, result.size,
                     count_of(result.steps, "step"), result.halo_width);
}

// Empty on CPUs.
std::string gpu_table(const Case& each) {
  constexpr const char* row = "  {:<12}{:>11}{:>10}{:>14}{:>10}{:>18}\n";
  std::string rows;
  for (const Mode mode : each.modes_run()) {
    const Result& run = each.middle_run(mode);
    if (const GpuTotals gpus = gpu_totals(run); run.subdomains[0].gpu) {
      rows += fmt::format(row, name_of(mode), gpus.multiprocessors,
                          reading_text(gpus.sm_clock_mhz, "MHz"),
                          reading_text(gpus.memory_clock_mhz, "MHz"),
                          reading_text(gpus.power_watts, "W"), energy_text(run));
    }
  }
  return rows.empty() ? ""
                      : fmt::format(row, "", "SMs", "SM clock", "memory clock", "power",
                                    "energy per update") +
                            rows;
}

std::string case_text(const Case& each) {
  constexpr const char* row = "  {:<12}{:>11}{:>10}{:>10}  {:<22}{:>10}{:>13}\n";
  std::string text = problem_text(each.runs_of(Mode::unbound)[0]) + "\n";
  text += fmt::format(row, "", "first touch", "cold", "steady", "(fastest, slowest)", "halos",
                      "working set");
  for (const Mode mode : each.modes_run()) {
    const Result& run = each.runs_of(mode)[0];
    const Spread steady = each.steady(mode);
    text +=
        fmt::format(row, name_of(mode), seconds_text(each.first_touch(mode).median),
                    seconds_text(each.cold(mode).median), seconds_text(steady.median),
                    fmt::format("({}, {})", seconds_text(steady.least), seconds_text(steady.most)),
                    bytes_text(static_cast<double>(run.halo_bytes)),
                    bytes_text(static_cast<double>(run.working_set_bytes)));
  }
  text += gpu_table(each);
  for (const Mode mode : each.modes_run()) {
    for (const Mode base : modes) {
      if (base < mode) {
        text += fmt::format("  {} against {}: {}\n", name_of(mode), name_of(base),
                            each.verdict(mode, base));
      }
    }
  }
  return text;
}

}  // namespace

std::string bytes_text(double bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  std::size_t unit = 0;
  for (; bytes >= 999.5 && unit + 1 < units.size(); ++unit) {
    bytes /= 1024;
  }
  return fmt::format("{:.3g} {}", bytes, units[unit]);
}

std::string text_of(const Result& result) {
  std::string text =
      fmt::format("{}\n{}\n\n", problem_text(result), fmt::join(hardware_lines(result), "\n"));
  const auto add = [&](const char* label, const std::string& value) {
    text += fmt::format("{:<13}{}\n", label, value);
  };
  add("working set", bytes_text(static_cast<double>(result.working_set_bytes)));
  add("halos", bytes_text(static_cast<double>(result.halo_bytes)) + " per exchange");
  add("first touch", seconds_text(result.first_touch_seconds));
  if (result.cold_seconds != result.steady_seconds) {
    add("cold", fmt::format("{}; steady is the mean of {} later passes",
                            seconds_text(result.cold_seconds), result.steady_passes));
  }
  add("steady",
      fmt::format("{} (compute {}, pack {}, wait {})", seconds_text(result.steady_seconds),
                  seconds_text(result.compute_seconds), seconds_text(result.pack_seconds),
                  seconds_text(result.wait_seconds)));
  add("speed", fmt::format("{:.1f} million updates per second", result.updates_per_second / 1e6));
  add("roofline", fmt::format("{:.2f} of a copy at {:.1f} GB/s, counting {} bytes per update",
                              result.roofline_fraction, result.copy_bytes_per_second / 1e9,
                              result.bytes_per_update));
  if (const GpuTotals gpus = gpu_totals(result); gpus.power_watts || gpus.sm_clock_mhz) {
    add("power", fmt::format("{}, {} per update; SM clock {}, memory clock {}",
                             reading_text(gpus.power_watts, "W"), energy_text(result),
                             reading_text(gpus.sm_clock_mhz, "MHz"),
                             reading_text(gpus.memory_clock_mhz, "MHz")));
  }
  if (result.max_error) {
    add("error", fmt::format("{:.1e} at most, against the analytic solution", *result.max_error));
  }
  add("checksum", result.checksum);
  return text;
}

std::string text_of(const std::vector<Case>& cases) {
  std::string text;
  for (const Mode mode : cases[0].modes_run()) {
    text += fmt::format("{:<13}{}\n", name_of(mode),
                        fmt::join(hardware_lines(cases[0].runs_of(mode)[0]), "\n             "));
  }
  const auto count = [&](Mode mode) { return cases[0].runs_of(mode)[0].subdomains.size(); };
  if (count(Mode::bound) == count(Mode::partitioned)) {
    text += "Partitioning made no more subdomains here, so expect it to match the bound runs.\n";
  }
  text += fmt::format("Times are medians of {} interleaved runs.\n",
                      cases[0].runs_of(Mode::unbound).size());
  for (const Case& each : cases) {
    text += "\n" + case_text(each);
  }
  return text;
}

}  // namespace stencil
