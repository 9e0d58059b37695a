#include "runtime/bind/peers.hpp"

#include <algorithm>

namespace rankbind {

Peers::Peers(NodeStore& store, const Launch& launch, std::chrono::milliseconds timeout,
             Connect connect)
    : store_(&store),
      launch_(launch),
      timeout_(timeout),
      are_whole_job_(connect),
      connect_(launch.has_several_hosts() ? std::move(connect) : nullptr) {}

// Once all ranks are here, a wait covers the leader's own waits, and a rank that dies ends it.
std::string Peers::await(const std::string& key) {
  const auto limit = all_are_here_ ? (3 * timeout_) + std::chrono::seconds(10) : timeout_;
  if (std::optional<std::string> text = store_->get(key, limit)) {
    return std::move(*text);
  }
  throw ExchangeError(fmt::format("not all of a node's ranks came to rankbind within {:g} s",
                                  std::chrono::duration<double>(timeout_).count()));
}

std::vector<std::string> Peers::gather_texts(const std::string& own) {
  const auto key = [round = ++round_](std::size_t local_rank) {
    return fmt::format("{}/{}", round, local_rank);
  };
  if (!leads()) {
    store_->put(key(launch_.local_rank), own);
    return {};
  }
  std::vector texts{own};
  while (texts.size() < launch_.local_size) {
    texts.push_back(await(key(texts.size())));
  }
  return texts;
}

// The leader reads its own value back, to learn whether a rank had given up before it came.
std::string Peers::broadcast_text(const std::string& leaders) {
  const std::string key = std::to_string(++round_);
  if (leads()) {
    store_->put(key, leaders);
  }
  return await(key);
}

void Peers::connect() {
  all_are_here_ = broadcast(true);
  if (!connect_) {
    return;
  }
  connection_fault_ = attempt([&] { connection_ = connect_(); });
  // A rank that connects or leaves during a fence can upset it, so the leader waits for all.
  const std::vector<bool> connected = gather(connection_ != nullptr);
  if (!connection_fault_ && std::ranges::count(connected, false) > 0) {
    connection_fault_ = Fault{"not all of a node's ranks could connect to the launcher"};
  }
  reaches_hosts_ = true;
}

std::vector<std::string> Peers::texts_of_hosts(const std::string& own, Readers readers) {
  if (connection_fault_) {
    throw ExchangeError(connection_fault_->message);
  }
  return connection_->gather(own, readers);
}

void Peers::accompany() {
  reaches_hosts_ = reaches_hosts_ && connection_ && !attempt([&] { connection_->accompany(); });
}

Disconnection Peers::leave() {
  Disconnection disconnection;
  if (connection_) {
    static_cast<void>(attempt([&] { disconnection = connection_->close(); }));
    connection_.reset();
  }
  if (connect_ && all_are_here_) {
    static_cast<void>(attempt([&] {
      gather(true);
      broadcast(true);
    }));
  }
  return disconnection;
}

}  // namespace rankbind
