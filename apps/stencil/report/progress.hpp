#pragma once

#include <chrono>
#include <string>

namespace stencil {

// One line that is rewritten, and erased at the end. Silent unless standard error is a terminal.
class Progress {
 public:
  explicit Progress(bool wanted);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void show(const std::string& text) const;

  // For a timed loop: it writes a few times a second at most.
  void show_step(int done, int total);

 private:
  int terminal_;  // negative for none
  std::chrono::steady_clock::time_point quiet_until_;
};

}  // namespace stencil
