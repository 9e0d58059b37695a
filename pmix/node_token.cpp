#include "pmix/node_token.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>

namespace rankbind {
namespace {

int new_socket() {
  return socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
}

// `call` is bind or connect.
template <typename Call>
bool succeeds_at(std::string_view name, const FileDescriptor& socket, Call call) {
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(address.sun_path + 1, "rankbind-{}-{:x}", getuid(),
                 std::hash<std::string_view>{}(name));
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace

NodeToken::NodeToken(std::string_view name)
    : socket_(new_socket()),
      already_held_(!succeeds_at(name, socket_, bind) && errno == EADDRINUSE) {}

bool NodeToken::is_held(std::string_view name) {
  return succeeds_at(name, FileDescriptor(new_socket()), connect);
}

}  // namespace rankbind
