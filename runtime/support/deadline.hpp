#pragma once

#include <chrono>
#include <future>
#include <optional>
#include <thread>
#include <type_traits>
#include <utility>

namespace rankbind {

// The result of `task`, or nothing if it takes longer than `limit`. For calls into drivers and
// servers, which cannot be cancelled: a late task is left running on its own thread, so it must own
// all that it uses. Exceptions pass through.
template <typename Task>
std::optional<std::invoke_result_t<Task>> with_deadline(std::chrono::milliseconds limit,
                                                        Task task) {
  std::packaged_task<std::invoke_result_t<Task>()> work(std::move(task));
  auto result = work.get_future();
  std::thread worker(std::move(work));
  if (result.wait_for(limit) == std::future_status::timeout) {
    worker.detach();
    return std::nullopt;
  }
  worker.join();
  return result.get();
}

}  // namespace rankbind
