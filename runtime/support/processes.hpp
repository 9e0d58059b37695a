// What /proc says about a process's family and threads.
#pragma once

#include <vector>

namespace rankbind {

// 0 where it has none in this PID namespace, or is gone.
int parent_of(int process);

std::vector<int> threads_of(int process);

// As ps shows it: 'R' if it runs or could, 'S' if it sleeps; '?' if it is gone.
char thread_state(int process, int thread);

}  // namespace rankbind
