#pragma once

#include <chrono>
#include <memory>

#include "pmix/board.hpp"
#include "runtime/support/environment.hpp"

namespace rankbind {

bool has_pmix_server(const Environment& environment);

// What the program must be given if its rank connects first. A server's shared-memory stores (ds12
// and ds21) serve a rank only once, and MPI_Init would fail on them.
EnvironmentChanges changes_for_second_client(const Environment& environment);

// Connects to the launcher's server, which may block. `server` is its process, where that is known.
// Throws ExchangeError.
std::shared_ptr<Board> connect_to_pmix(std::chrono::milliseconds timeout,
                                       std::optional<int> server);

}  // namespace rankbind
