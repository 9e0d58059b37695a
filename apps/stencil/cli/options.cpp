#include "apps/stencil/cli/options.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "apps/stencil/refusal.hpp"

namespace stencil {
namespace {

constexpr int longest_axis = 1'000'000;
constexpr double most_cells = 1e14;
constexpr int default_heat_halo = 2;
constexpr int most_gpu_domains = 16;
constexpr int most_seconds = 3600;

// Users' text for a message: cut when long, and with no control characters.
std::string shown(std::string_view text) {
  constexpr std::size_t longest = 60;
  std::string safe(text.substr(0, longest));
  std::ranges::replace_if(safe, [](unsigned char letter) { return letter < ' '; }, '?');
  return "'" + safe + (text.size() > longest ? "...'" : "'");
}

// Without surrounding spaces, and in lower case.
std::string plain(std::string text) {
  text.erase(0, text.find_first_not_of(" \t"));
  text.erase(text.find_last_not_of(" \t") + 1);
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

// Empty pieces count too.
std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces(1);
  for (const char letter : text) {
    if (letter == separator) {
      pieces.emplace_back();
    } else {
      pieces.back() += letter;
    }
  }
  return pieces;
}

// Always decimal. CLI11 2.1 would read 010 as eight.
int parse_count(const std::string& text, int least, int most, const std::string& what,
                const std::string& or_words = "") {
  const std::string digits = plain(text);
  int value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc{} || end != digits.data() + digits.size() || value < least ||
      value > most) {
    throw Refusal(fmt::format("{} is {}; give {}a whole number from {} to {}", what, shown(text),
                              or_words, least, most));
  }
  return value;
}

Point parse_size(const std::string& text, const Problem& problem) {
  std::string product = plain(text);
  for (const std::string_view times : {"×", "*"}) {
    for (auto at = product.find(times); at != std::string::npos; at = product.find(times)) {
      product.replace(at, times.size(), "x");
    }
  }
  const std::vector<std::string> extents = split(product, 'x');
  if (extents.size() != 1 && std::ssize(extents) != problem.dimensions()) {
    throw Refusal(fmt::format("--size {} has {} axes, and {} needs {}; write it like {}",
                              shown(text), extents.size(), name_of(problem.op),
                              problem.dimensions(), problem.is_heat() ? "64x64x64" : "8x8x8x16"));
  }
  Point size{1, 1, 1, 1};
  double cells = 1;
  for (int axis = 0; axis < problem.dimensions(); ++axis) {
    size[axis] = parse_count(extents[axis % extents.size()], 1, longest_axis,
                             fmt::format("an axis of --size {}", shown(text)));
    cells *= size[axis];
  }
  if (cells > most_cells) {
    throw Refusal(fmt::format("--size {} has more than {:.0e} cells; give a smaller size",
                              shown(text), most_cells));
  }
  return size;
}

// An empty list stands for the operator's default.
std::vector<Problem> make_problems(Operator op, std::vector<std::string> sizes,
                                   std::vector<std::string> widths) {
  Problem problem{op};
  if (sizes.empty()) {
    sizes = {problem.is_heat() ? "256" : "16x16x16x32"};
  }
  if (widths.empty()) {
    widths = {std::to_string(problem.is_heat() ? default_heat_halo : 1)};
  }
  std::vector<Problem> problems;
  for (const std::string& size : sizes) {
    for (const std::string& width : widths) {
      problem.size = parse_size(size, problem);
      problem.halo_width = parse_count(width, 1, widest_halo, "--halo-width");
      if (!problem.is_heat() && problem.halo_width != 1) {
        throw Refusal("dslash has a halo one site wide; leave out --halo-width");
      }
      problems.push_back(problem);
    }
  }
  return problems;
}

GpuDomains parse_gpu_domains(const std::string& text) {
  if (const std::string word = plain(text); word == "auto" || word == "off") {
    return {.wanted = word == "auto"};
  }
  return {.parts = parse_count(text, 1, most_gpu_domains, "--gpu-domains", "auto, off or ")};
}

std::optional<int> parse_min_seconds(const std::string& text) {
  if (plain(text) == "auto") {
    return std::nullopt;
  }
  return parse_count(text, 0, most_seconds, "--min-seconds", "auto or ");
}

void check_gpu_domains(const RunOptions& run) {
  const GpuDomains& domains = run.settings.gpu_domains;
  const bool on_cpus = run.settings.device == Processor::cpu;
  if (domains.parts && (on_cpus || run.granularity == Granularity::rank)) {
    throw Refusal(fmt::format("--gpu-domains {} cannot work with {}; leave out one of them",
                              domains.text(), on_cpus ? "--device cpu" : "--subdomains rank"));
  }
}

CLI::Option* add_text(CLI::App& app, const std::string& name, const std::string& type,
                      const std::string& help,
                      const std::function<void(const std::string&)>& take) {
  return app.add_option_function<std::string>(name, take, help)->type_name(type);
}

void add_count(CLI::App& app, const std::string& name, int& value, int least, int most,
               const std::string& help) {
  add_text(app, name, "N", fmt::format("{}: {} to {} (default {})", help, least, most, value),
           [=, &value](const std::string& text) { value = parse_count(text, least, most, name); });
}

template <typename Enum>
void add_choice(CLI::App& app, const std::string& name, Enum& value, const std::string& help) {
  constexpr auto all = words(Enum{});
  const std::string choices = fmt::format("{}", fmt::join(all, ", "));
  add_text(app, name, "WORD", fmt::format("{}: {} (default {})", help, choices, name_of(value)),
           [=, &value](const std::string& text) {
             const std::string word = plain(text);
             const auto found = std::find(all.begin(), all.end(), word);
             if (found == all.end()) {
               throw Refusal(fmt::format("{} is {}; give one of {}", name, shown(text), choices));
             }
             value = static_cast<Enum>(found - all.begin());
           });
}

}  // namespace

Request parse_arguments(std::vector<std::string> arguments) {
  Operator op = Operator::heat;
  std::vector<std::string> sizes;
  std::vector<std::string> widths;
  std::optional<std::string> min_seconds;
  Settings settings;
  RunOptions run;
  CompareOptions comparison;

  CLI::App app("Runs a stencil with a subdomain in each locality domain, and measures it.",
               "rankbind-stencil");
  app.set_version_flag("--version", "rankbind-stencil " STENCIL_VERSION);
  CLI::App& compare = *app.add_subcommand(
      "compare",
      "Launch unbound, bound and partitioned runs, and compare them; start it with no launcher");
  for (CLI::App* command : {&app, &compare}) {
    const bool lists = command == &compare;
    const auto take = [lists](std::vector<std::string>& into) {
      return [&into, lists](const std::string& text) {
        into = lists ? split(text, ',') : std::vector{text};
      };
    };
    add_choice(*command, "--operator", op, "A 3-D 7-point stencil, or 4-D Wilson-Dslash");
    add_text(*command, "--size", lists ? "SIZE,..." : "SIZE",
             "Cells on each axis, or one number for all (default 256x256x256, or 16x16x16x32 "
             "for dslash)",
             take(sizes));
    add_text(
        *command, "--halo-width", lists ? "N,..." : "N",
        fmt::format("Ghost layers, and steps between exchanges: 1 to {} (default {}; heat only)",
                    widest_halo, default_heat_halo),
        take(widths));
    add_count(*command, "--steps", settings.steps, 1, 1'000'000'000, "Steps to time");
    add_choice(*command, "--device", settings.device,
               "Where to run; auto takes GPUs if every rank can use one");
    add_choice(*command, "--transport", settings.transport,
               "How halos travel; auto takes the best that can work");
    add_text(*command, "--gpu-domains", "auto|off|N",
             fmt::format("Give each die of a GPU a subdomain, or cut any GPU into N, up to {} "
                         "(default auto)",
                         most_gpu_domains),
             [&](const std::string& text) { settings.gpu_domains = parse_gpu_domains(text); });
    add_text(*command, "--min-seconds", "auto|N",
             fmt::format("Repeat the steps for this long, and time the second half; auto is {} on "
                         "GPUs and 0 on CPUs (default {})",
                         usual_seconds_on_gpus, lists ? "auto" : "0"),
             [&](const std::string& text) { min_seconds = text; });
    command->add_flag("--json", settings.json, "Print the results as JSON");
  }
  add_choice(app, "--subdomains", run.granularity,
             "One subdomain for each locality domain of a rank, or for each rank");
  add_count(compare, "--ranks", comparison.ranks, 1, 1'000'000, "N in the default launchers");
  add_count(compare, "--repeats", comparison.repeats, 3, 1000, "Runs of each mode");
  constexpr std::array usual_launchers{"mpirun --bind-to none -np N",
                                       "mpirun --bind-to none -np N rankbind", "as for --bound",
                                       "none, and no such runs"};
  for (const Mode mode : modes) {
    add_text(compare, fmt::format("--{}", name_of(mode)), "COMMAND",
             fmt::format("The shell command that launches the {} runs (default {})", name_of(mode),
                         usual_launchers.at(static_cast<std::size_t>(mode))),
             [&, mode](const std::string& text) {
               comparison.launchers.at(static_cast<std::size_t>(mode)) = text;
             });
  }
  add_text(compare, "--plot", "FILE", "Also draw the results, as SVG",
           [&](const std::string& text) { comparison.plot = text; });
  compare.excludes(app.get_option("--subdomains"));

  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::CallForVersion& version) {
    return Help{fmt::format("{}\n", version.what())};
  } catch (const CLI::Success&) {
    return Help{app.help()};
  } catch (const CLI::ParseError& error) {
    throw Refusal(fmt::format("{}; see --help", error.what()));
  }

  comparison.problems = make_problems(op, sizes, widths);
  settings.min_seconds = parse_min_seconds(min_seconds.value_or(compare.parsed() ? "auto" : "0"));
  comparison.settings = run.settings = settings;
  check_gpu_domains(run);
  run.problem = comparison.problems[0];
  return compare.parsed() ? Request(comparison) : Request(run);
}

}  // namespace stencil
