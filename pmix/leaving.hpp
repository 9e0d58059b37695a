// Ends a PMIx connection so that the program's own, which comes next under the same rank, works.
//
// Three faults stand in the way:
//  - Servers up to PMIx 5 acknowledge PMIx_Finalize before they note it. If the socket closes in
//    between, the rank counts as dead, and every later fence on the node ends one rank early.
//  - They also take a client that disconnects out of any fence then under way, such as the one that
//    a quicker rank's program has begun. Peers::leave waits for the node's other ranks for that.
//  - In PMIx 3 and 4, the ds21 store has one lock for each local rank, and a client never gives its
//    own back (gds_ds21_lock_pthread.c). A second client then finds none, and MPI_Init fails.
#pragma once

#include <functional>
#include <optional>

#include "runtime/bind/peers.hpp"

namespace rankbind {

// Calls `finalize`, keeps the socket open until the server has noted that, and frees the lock.
// `server` is the server's process, where that is known.
Disconnection leave_pmix(const std::function<void()>& finalize, std::optional<int> server);

}  // namespace rankbind
