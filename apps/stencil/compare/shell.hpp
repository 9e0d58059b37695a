#pragma once

#include <string>

namespace stencil {

// As one word for a POSIX shell.
std::string shell_word(const std::string& text);

struct Finished {
  int status = 0;
  std::string output;
  std::string errors;
};

// It gets no standard input. Throws std::system_error.
Finished run_in_shell(const std::string& command);

}  // namespace stencil
