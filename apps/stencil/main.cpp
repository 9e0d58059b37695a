#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdio>
#include <optional>

#include "apps/stencil/cli/options.hpp"
#include "apps/stencil/compare/compare.hpp"
#include "apps/stencil/job/job.hpp"
#include "apps/stencil/job/ranks.hpp"
#include "apps/stencil/refusal.hpp"
#include "apps/stencil/report/json.hpp"
#include "apps/stencil/report/text.hpp"

namespace stencil {
namespace {

constexpr int failed = 1;
constexpr int refused = 2;

int complain(const char* message, int status) {
  std::fprintf(stderr, "rankbind-stencil: %s\n", message);
  return status;
}

int flush_output() {
  return std::fflush(stdout) == 0 ? 0 : complain("cannot write to standard output", failed);
}

Request agreed_request(const World& world, const std::vector<std::string>& arguments) {
  const std::string own = fmt::format("{}", fmt::join(arguments, "\n"));
  if (!world.all(world.broadcast(own, 0) == own)) {
    throw Refusal("the ranks were given different options; give all of them the same");
  }
  Request request = parse_arguments(arguments);
  if (std::holds_alternative<CompareOptions>(request)) {
    throw Refusal("compare launches its own runs; start it without mpirun or srun");
  }
  return request;
}

int run_as_rank(const std::vector<std::string>& arguments) {
  const World world;
  // It outlives the handlers: freeing GPU resources could wait for ranks that are waiting for us.
  std::optional<Job> job;
  try {
    const Request request = agreed_request(world, arguments);
    std::string output;
    if (const auto* options = std::get_if<RunOptions>(&request)) {
      const Result result = job.emplace(world, *options).run();
      output = options->settings.json ? json_of(result) : text_of(result);
    } else {
      output = std::get<Help>(request).text;
    }
    fmt::print("{}", world.rank() == 0 ? output : "");
    return flush_output();
  } catch (const Refusal& refusal) {
    return world.rank() == 0 ? complain(refusal.what(), refused) : refused;
  } catch (const std::bad_alloc&) {
    world.abort("out of memory; give a smaller --size");
  } catch (const std::exception& error) {
    world.abort(error.what());
  }
}

// Only a run needs MPI, which is slow to start. But in a job it also lets one rank speak for all.
bool needs_mpi(const std::vector<std::string>& arguments) {
  try {
    return std::holds_alternative<RunOptions>(parse_arguments(arguments)) || has_other_ranks();
  } catch (const Refusal&) {
    return has_other_ranks();
  }
}

int run(const std::vector<std::string>& arguments) {
  if (needs_mpi(arguments)) {
    return run_as_rank(arguments);
  }
  const Request request = parse_arguments(arguments);
  if (const auto* help = std::get_if<Help>(&request)) {
    fmt::print("{}", help->text);
  } else {
    compare(std::get<CompareOptions>(request));
  }
  return flush_output();
}

}  // namespace
}  // namespace stencil

int main(int argc, char** argv) {
  try {
    return stencil::run({argv + 1, argv + argc});
  } catch (const stencil::Refusal& refusal) {
    return stencil::complain(refusal.what(), stencil::refused);
  } catch (const std::exception& error) {
    return stencil::complain(error.what(), stencil::failed);
  }
}
