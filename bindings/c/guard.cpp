#include "bindings/c/guard.hpp"

#include <array>
#include <string_view>

namespace {

// Fixed in size, so that running out of memory can be reported too.
thread_local std::array<char, 2048> last_error{};

}  // namespace

rankbind_status rankbind_private_fail(rankbind_status status, const char* message) {
  last_error.at(std::string_view(message).copy(last_error.data(), last_error.size() - 1)) = '\0';
  return status;
}

const char* rankbind_last_error() {
  return last_error.data();
}
