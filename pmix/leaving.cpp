#include "pmix/leaving.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <list>
#include <thread>
#include <utility>

#include "runtime/support/processes.hpp"
#include "runtime/support/text.hpp"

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

// The file of this process's mappings whose path holds `part`; empty if there is none.
std::string mapped_file(std::string_view part) {
  const std::string maps = read_kernel_file("/proc/self/maps").value_or("");
  for (const std::string_view line : split(maps, "\n")) {
    if (line.find(part) != std::string_view::npos) {
      return std::string(line.substr(line.find('/')));
    }
  }
  return {};
}

// The start of ds21's lock file. One flag for each lock follows it, which is 1 while that is taken.
struct LockFileHeader {
  std::size_t file_bytes;
  std::uint32_t locks;
  std::size_t alignment;
  std::size_t mutex_offset;
};

// Any taken lock will do, because no program starts until all of the node's ranks have freed one.
bool free_a_lock(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC));
  LockFileHeader header{};
  if (read(file.get(), &header, sizeof header) != sizeof header) {
    return false;
  }
  const std::size_t bytes = sizeof header + (header.locks * sizeof(std::int32_t));
  if (bytes > header.mutex_offset || header.mutex_offset > header.file_bytes ||
      std::cmp_greater(header.file_bytes, lseek(file.get(), 0, SEEK_END))) {
    return false;  // not the layout that this was written for
  }
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) {
    return false;
  }
  auto* const flags = reinterpret_cast<std::int32_t*>(static_cast<LockFileHeader*>(memory) + 1);
  const bool freed = std::any_of(flags, flags + header.locks, [](std::int32_t& flag) {
    std::int32_t taken = 1;
    return std::atomic_ref(flag).compare_exchange_strong(taken, 0);
  });
  munmap(memory, bytes);
  return freed;
}

}  // namespace

Disconnection leave_pmix(const std::function<void()>& finalize, std::optional<int> server) {
  const bool has_shared_store = !mapped_file("/initial-pmix_shared-segment").empty();
  const std::string locks = mapped_file("/smlockseg-");
  std::list<FileDescriptor> sockets;
  spared_sockets = &sockets;
  finalize();
  spared_sockets = nullptr;
  wait_for_server(server);
  if (locks.empty() ? !has_shared_store : free_a_lock(locks)) {
    return {};
  }
  return {{{"PMIX_MCA_gds", "hash"}},
          {{"the program must now use PMIx's hash store, with which MPI_Comm_spawn fails and "
            "MPI_Comm_split_type can give wrong groups",
            "put rankbind in front of the launcher, or use --scope node"}}};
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
