// Ends a PMIx connection so that the program's own, which comes next under the same rank, works.
//
// Servers up to PMIx 5 have two faults here, and each hangs a share of launches in MPI_Init:
//  - They acknowledge PMIx_Finalize before they note it. If the socket closes in between, the rank
//    counts as dead, and every later fence on the node ends one rank early.
//  - They take a client that disconnects out of any fence then under way, such as the one that a
//    quicker rank's program has already begun.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "pmix/node_token.hpp"
#include "runtime/support/ids.hpp"

namespace rankbind {

// Exists while this rank is connected.
class Presence {
 public:
  Presence(std::string job, Rank self);

  // Calls `finalize`, but keeps the socket open until the server has noted that, and then waits
  // until all of `peers` have left too. `server` is its process, where that is known.
  void leave(const std::function<void()>& finalize, std::optional<int> server,
             const std::vector<Rank>& peers);

 private:
  [[nodiscard]] std::string token_name(Rank rank) const;

  std::string job_;
  std::optional<NodeToken> token_;
};

}  // namespace rankbind
