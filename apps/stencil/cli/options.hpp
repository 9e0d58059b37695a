#pragma once

#include <array>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "apps/stencil/job/placement.hpp"
#include "apps/stencil/operators/problem.hpp"

namespace stencil {

enum class Processor { automatic, cpu, gpu };
constexpr auto words(Processor /*unused*/) {
  return std::array{"auto", "cpu", "gpu"};
}

struct Settings {
  int steps = 50;
  Processor device = Processor::automatic;
  Transport transport = Transport::automatic;
  bool json = false;
};

struct RunOptions {
  Problem problem;
  Settings settings;
  Grain grain = Grain::domain;
};

// The ways of running that a comparison sets side by side.
enum class Mode { unbound, bound, partitioned };
constexpr auto words(Mode /*unused*/) {
  return std::array{"unbound", "bound", "partitioned"};
}
constexpr std::array modes{Mode::unbound, Mode::bound, Mode::partitioned};

struct CompareOptions {
  std::vector<Problem> problems;
  Settings settings;
  int ranks = 1;
  int repeats = 5;
  std::array<std::string, modes.size()> launchers;  // shell words; empty for the default
  std::string plot;
};

struct Help {
  std::string text;
};

using Request = std::variant<RunOptions, CompareOptions, Help>;

// `arguments` leaves out the program's name. Throws Refusal.
Request parse_arguments(std::vector<std::string> arguments);

// "256x256x256"
std::string size_text(const Problem& problem);

}  // namespace stencil
