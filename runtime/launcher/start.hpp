// How to make a launcher's own command line start each rank through rankbind.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/launcher/command.hpp"
#include "runtime/support/error.hpp"

namespace rankbind {

// From the rankbind in front of a launcher to those in its ranks. srun passes on any variable, but
// mpirun, unasked, only those with this prefix.
constexpr const char* rank_settings_variable = "OMPI_RANKBIND_SETTINGS";
constexpr const char* off_on_all_hosts_variable = "OMPI_RANKBIND_OFF";

// A value of HWLOC_COMPONENTS that leaves out PCI and GPUs. A survey's ranks must not heed it.
constexpr const char* hwloc_without_devices =
    "-linux:pci,-linux:io,-pci,-cuda,-gl,-levelzero,-nvml,-opencl,-rsmi";

// With neither agent variables nor programs, the way in is the preload shim.
struct WayIn {
  // Variables that name a command for the launcher to put before every program.
  std::vector<std::string> agent_variables;
  // Or the indices of the words at which programs begin.
  std::vector<std::size_t> programs;
  // Options to add for a survey. Nothing if this launch cannot have one.
  std::optional<Arguments> survey_options;
  // Variables that make the survey's launcher start sooner.
  Environment survey_variables;
  // Words with which the launcher says that the survey would have had to queue.
  std::string_view busy_message;
  std::optional<Warning> obstacle;  // why there is no way in
};

bool can_go_in_front(Words command);

// It may ask the launcher about itself.
WayIn find_way_in(Words command, const Environment& environment);

// A launcher's options, by the number of words that follow each. Names are between spaces, and
// have no dashes.
struct OptionSyntax {
  std::string_view no_value;
  std::string_view one_value;
  std::string_view name_and_value;  // as two words, or as one with '='
  std::string_view hides_program;   // it is named in a file, or is not run from where it is named
  bool joins_short_values = false;  // as in -n4
};

// Where each program of the command begins; none if an option makes that uncertain.
std::vector<std::size_t> find_programs(Words command, const OptionSyntax& syntax);

// Whether one of the words is one of the options, which are as in OptionSyntax.
bool has_option(Words words, std::string_view options);

// A launcher that starts the ranks of `rankbind run`, on the hosts that a file lists rank by rank.
struct OrderedLauncher {
  std::string program;
  Arguments (*options)(std::size_t ranks, const std::string& host_file);
};

// The named one, or else the one that suits the allocation. Throws InputError.
OrderedLauncher choose_ordered_launcher(const std::optional<std::string>& name,
                                        const Environment& environment);

}  // namespace rankbind
