#include "runtime/support/processes.hpp"

#include <fmt/format.h>

#include "runtime/support/files.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

struct Stat {
  char state = '?';
  int parent = 0;
};

// "PID (NAME) STATE PARENT ...", where the name may hold anything.
Stat read_stat(const std::string& path) {
  const std::string line = read_kernel_file(path).value_or("");
  const auto fields = split(std::string_view(line).substr(line.rfind(')') + 1), " ");
  if (fields.size() < 2) {
    return {};
  }
  return {fields[0].front(), parse_integer<int>(fields[1]).value_or(0)};
}

}  // namespace

int parent_of(int process) {
  return read_stat(fmt::format("/proc/{}/stat", process)).parent;
}

std::vector<int> threads_of(int process) {
  std::vector<int> threads;
  for (const std::string& name : list_directory(fmt::format("/proc/{}/task", process))) {
    if (const auto thread = parse_integer<int>(name)) {
      threads.push_back(*thread);
    }
  }
  return threads;
}

char thread_state(int process, int thread) {
  return read_stat(fmt::format("/proc/{}/task/{}/stat", process, thread)).state;
}

}  // namespace rankbind
