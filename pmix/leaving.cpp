#include "pmix/leaving.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <list>
#include <thread>

#include "runtime/support/processes.hpp"

namespace rankbind {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

// For a server whose threads cannot be watched, and for one that has a thread which never rests.
constexpr milliseconds blind_wait(50);
constexpr milliseconds longest_watch(500);

// Where this thread's calls of shutdown put their sockets instead; null to shut them down.
thread_local std::list<FileDescriptor>* spared_sockets = nullptr;

template <typename Condition>
void wait_until(Condition done) {
  for (microseconds pause(50); !done();
       pause = std::min<microseconds>(2 * pause, milliseconds(5))) {
    std::this_thread::sleep_for(pause);
  }
}

// The thread that sent the acknowledgement does not sleep before it has noted the finalize.
void wait_for_server(std::optional<int> server) {
  const std::vector<int> threads = server ? threads_of(*server) : std::vector<int>{};
  if (threads.empty()) {
    std::this_thread::sleep_for(blind_wait);
  }
  const auto limit = std::chrono::steady_clock::now() + longest_watch;
  for (const int thread : threads) {
    wait_until([&] {
      const char state = thread_state(*server, thread);
      return (state != 'R' && state != 'D') || std::chrono::steady_clock::now() > limit;
    });
  }
}

}  // namespace

Presence::Presence(std::string job, Rank self)
    : job_(std::move(job)), token_(std::in_place, token_name(self)) {}

std::string Presence::token_name(Rank rank) const {
  return fmt::format("connected {} {}", job_, number(rank));
}

void Presence::leave(const std::function<void()>& finalize, std::optional<int> server,
                     const std::vector<Rank>& peers) {
  std::list<FileDescriptor> sockets;
  spared_sockets = &sockets;
  finalize();
  spared_sockets = nullptr;
  wait_for_server(server);
  sockets.clear();

  token_.reset();
  for (const Rank peer : peers) {
    wait_until([&] { return !NodeToken::is_held(token_name(peer)); });
  }
}

}  // namespace rankbind

// PMIx_Finalize has no way to leave its socket open, so the command's own shutdown stands in for
// libc's.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" __attribute__((visibility("default"))) int shutdown(int socket, int how) noexcept {
  if (rankbind::spared_sockets == nullptr) {
    return static_cast<int>(syscall(SYS_shutdown, socket, how));
  }
  rankbind::spared_sockets->emplace_back(fcntl(socket, F_DUPFD_CLOEXEC, 0));
  return 0;
}
