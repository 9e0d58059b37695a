// Who a process is in its job, by the variables that its launcher gave it.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "runtime/support/environment.hpp"
#include "runtime/support/ids.hpp"

namespace rankbind {

// In the order in which they usually nest, innermost first.
enum class Launcher { torchrun, open_mpi, hydra, pals, flux, slurm, none };
constexpr auto words(Launcher /*tag*/) {
  return std::array{"torchrun", "Open MPI", "Hydra", "PALS", "Flux", "Slurm", "no launcher"};
}

struct Launch {
  Launcher launcher = Launcher::none;
  std::string job;  // tells this launch from others on the node
  Rank rank{};
  std::optional<std::size_t> size = 1;  // PALS does not tell
  std::size_t local_rank = 0;
  std::size_t local_size = 1;

  [[nodiscard]] bool has_several_hosts() const { return size != local_size; }
};

// The launchers that mark this environment as one of their ranks, innermost first.
std::vector<Launcher> launchers_in(const Environment& environment);

// Throws std::runtime_error if the launcher's variables make no sense.
Launch read_launch(Launcher launcher, const Environment& environment);

// Equal only for one rank of one launch.
std::string identity(const Launch& launch);

// Whether Open MPI started this very program for every rank, in which case all of them will come to
// an exchange. Every rank gets the same answer.
bool starts_every_rank(const Environment& environment, const std::string& program);

}  // namespace rankbind
