// The other ranks of a job, as the pipeline talks to them.
//
// Each node's local rank 0 is its leader. Records are gathered to the leader through the node's
// store, pass between leaders over PMIx, and are broadcast back. Where there is no exchange, the
// peers are inferred: every rank leads a group that holds only itself, and the same calls do
// nothing.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "runtime/bind/node_store.hpp"
#include "runtime/bind/wire.hpp"

namespace rankbind {

// The exchange cannot go on. The message gives the cause.
class ExchangeError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A fence that every rank joins has failed. It may have been paired with another host's MPI_Init,
// or yet be paired with this one's, so going on could hang the job.
class JobFenceError : public ExchangeError {
 public:
  using ExchangeError::ExchangeError;
};

// How a connection ended: what the program must now be given, and its user told.
struct Disconnection {
  EnvironmentChanges variables;
  std::vector<Warning> warnings;
};

enum class Readers { first_host, all };

// A connection to the launcher: PMIx in a launch, and memory in tests.
class HostConnection {
 public:
  HostConnection() = default;
  HostConnection(const HostConnection&) = delete;
  HostConnection& operator=(const HostConnection&) = delete;
  virtual ~HostConnection() = default;

  // Collective over the leaders. Gives the readers every leader's record, by rank, and the others
  // none. Throws ExchangeError.
  virtual std::vector<std::string> gather(const std::string& record, Readers readers) = 0;

  // The other ranks' part in that, where the launcher needs one. Throws ExchangeError.
  virtual void accompany() {}

  // Leaves the launcher ready for the program's own connection.
  virtual Disconnection close() = 0;
};

// Throws ExchangeError.
using Connect = std::function<std::unique_ptr<HostConnection>()>;

// Every call but across_hosts is collective over the node, and throws ExchangeError on all of its
// ranks or on none.
class Peers {
 public:
  Peers() = default;  // inferred
  // `connect` is not used in a job of one host. Without it, the peers are only this node's ranks.
  Peers(NodeStore& store, const Launch& launch, std::chrono::milliseconds timeout, Connect connect);

  [[nodiscard]] bool are_inferred() const { return store_ == nullptr; }
  [[nodiscard]] bool are_whole_job() const { return are_whole_job_; }
  [[nodiscard]] bool leads() const { return launch_.local_rank == 0; }

  // By local rank at the leader; nothing elsewhere.
  template <typename Record>
  std::vector<Record> gather(const Record& own) {
    return launch_.local_size == 1 ? std::vector{own} : decoded<Record>(gather_texts(encode(own)));
  }

  template <typename Record>
  Record broadcast(const Record& leaders) {
    return launch_.local_size == 1
               ? leaders
               : decoded<Record>({broadcast_text(leads() ? encode(leaders) : "")}).front();
  }

  // Follows a gather. Open MPI 4 and 5 fail a job in which only some of a node's ranks have
  // connected, so none does until all are here.
  void connect();

  // For leaders. If the other hosts cannot be reached it throws once, and from then on this host is
  // the whole job.
  template <typename Record>
  std::vector<Record> across_hosts(const Record& own, Readers readers = Readers::all) {
    if (!reaches_hosts_) {
      return {own};
    }
    reaches_hosts_ = false;
    std::vector<Record> all = decoded<Record>(texts_of_hosts(encode(own), readers));
    reaches_hosts_ = true;
    return all;
  }

  // For the other ranks, while their leader is in across_hosts. It does not throw.
  void accompany();

  // Closes the connection, and waits until the node's other ranks have too. It does not throw.
  Disconnection leave();

 private:
  template <typename Record>
  static std::vector<Record> decoded(const std::vector<std::string>& texts) {
    std::vector<Record> records;
    records.reserve(texts.size());
    for (const std::string& text : texts) {
      std::optional<Record> record = decode<Record>(text);
      if (!record) {
        throw ExchangeError("a rank's record is damaged, or comes from another release");
      }
      records.push_back(std::move(*record));
    }
    return records;
  }

  std::string await(const std::string& key);
  std::vector<std::string> gather_texts(const std::string& own);
  std::string broadcast_text(const std::string& leaders);
  std::vector<std::string> texts_of_hosts(const std::string& own, Readers readers);

  NodeStore* store_ = nullptr;
  Launch launch_;
  std::chrono::milliseconds timeout_{};
  bool are_whole_job_ = false;
  Connect connect_;
  std::size_t round_ = 0;
  bool all_are_here_ = false;
  bool reaches_hosts_ = false;
  std::unique_ptr<HostConnection> connection_;
  std::optional<Fault> connection_fault_;
};

}  // namespace rankbind
