#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "runtime/support/ids.hpp"

namespace rankbind {

// The exchange cannot go on. The message gives the cause.
class ExchangeError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Some rank is late, or is not running rankbind. Its next fence would be paired with the one in
// this rank's MPI_Init, and the job would hang, so it must be stopped.
class OutOfStep : public ExchangeError {
 public:
  using ExchangeError::ExchangeError;
};

// Where a job's ranks post records for one another: PMIx in a launch, and memory in tests.
class Board {
 public:
  enum class Reach { node, job };

  Board() = default;
  Board(const Board&) = delete;
  Board& operator=(const Board&) = delete;
  virtual ~Board() = default;

  // The ranks on this node, ascending.
  virtual std::vector<Rank> local_ranks() = 0;

  virtual void post(const char* key, const std::string& record, Reach reach) = 0;

  // Collective over the job. Afterwards all that was posted can be read. Throws OutOfStep.
  virtual void synchronise() = 0;

  // Nothing if that rank posted no such record.
  virtual std::optional<std::string> read(Rank rank, const char* key) = 0;

  // Leaves the launcher ready for the program's own connection. It may wait for the node's other
  // ranks.
  virtual void close() = 0;
};

}  // namespace rankbind
