// rankbind's PMIx client, by which the leaders of a job's nodes exchange records.
//
// A rank's connection belongs to its program, so rankbind normally connects only in a survey, which
// runs no program. Where it does connect in a real rank, leaving.hpp puts right what it can.
#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "runtime/bind/peers.hpp"

namespace rankbind {

// No call waits longer than `timeout`. `server` is the launcher's daemon, where that is known.
// A fence of the leaders alone can never be paired with the one in MPI_Init, but not every server
// completes one. Throws ExchangeError.
std::unique_ptr<HostConnection> connect_to_pmix(std::chrono::milliseconds timeout,
                                                std::optional<int> server,
                                                bool leaders_fence_alone);

// For a rank that goes on to run a program. Throws ExchangeError if a connection from this library
// would stop the program's own.
void check_program_can_reconnect(const Environment& environment);

}  // namespace rankbind
