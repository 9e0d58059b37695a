#pragma once

#include <chrono>
#include <string>

namespace stencil {

// One line on standard error that is rewritten, and erased at the end. Silent unless a person is
// watching.
class Progress {
 public:
  explicit Progress(bool wanted);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { show(""); }

  void show(const std::string& text);

  // For a timed loop: it writes a few times a second at most.
  void show_count(const char* noun, int done, int total);

 private:
  bool shown_;
  std::chrono::steady_clock::time_point quiet_until_;
};

}  // namespace stencil
