#pragma once

#include <string_view>

#include "runtime/support/files.hpp"

namespace rankbind {

// A name that one process on the node can hold, until it lets go, execs or dies. It is an abstract
// socket, so it leaves no file behind. Nothing is ever read from it.
class NodeToken {
 public:
  explicit NodeToken(std::string_view name);

  [[nodiscard]] bool was_already_held() const { return already_held_; }

  static bool is_held(std::string_view name);

 private:
  FileDescriptor socket_;
  bool already_held_;
};

}  // namespace rankbind
