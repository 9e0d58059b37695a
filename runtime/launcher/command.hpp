// What a command line shows of the program that it runs.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/support/subprocess.hpp"

namespace rankbind {

using Words = std::span<const std::string>;

std::string base_name(const std::string& path);

// Where the program begins in a command such as `timeout 50 env A=b ./app`.
std::size_t skip_prefixes(Words command);

// As rankbind_is_launcher.
bool is_launcher(Words command);

// The words of a command and of the shell scripts that it runs, less comments and quotes, and with
// ";" after each command. Nothing is expanded, so they show only what the command may go on to do.
Arguments words_with_scripts(Words command, const std::vector<std::string>& folders);

// A launcher, or numactl choosing CPUs, that those words run. A narrow mask would confine the one
// and break the other.
std::optional<std::string> launcher_among(Words words);

// Whether one of the words is a program that sets CPU masks, such as taskset.
bool mentions_pinning(Words words);

// Whether the words run a program that has thread counts of its own, with which OMP_NUM_THREADS
// would conflict.
bool chooses_own_threads(Words words);

// Whether the program needs librankbind, or is a Python program that can import rankbind. Finding
// out takes a process.
bool uses_rankbind_api(Words command, const std::vector<std::string>& folders,
                       const Environment& environment);

// Whether the program is dynamically linked to an MPI, and is sure to accept a preloaded library.
// That too takes a process.
bool is_preloadable_mpi_program(Words command, const std::vector<std::string>& folders,
                                const Environment& environment);

}  // namespace rankbind
