#include "tests/unit/stencil/host_device.hpp"

#include <algorithm>
#include <limits>
#include <stdexcept>

#include "apps/stencil/gpu/threads.hpp"

namespace stencil {
namespace {

// Last block first, which no plain loop would choose.
template <typename Work>
void run_grid(const Work& work) {
  const LaunchShape shape = shape_for(work);
  for (unsigned block = shape.block_count(); block-- > 0;) {
    for (unsigned thread = 0; thread < shape.width * shape.height; ++thread) {
      run_thread(work, shape, block, thread % shape.width, thread / shape.width);
    }
  }
}

}  // namespace

double* HostDevice::allocate(int /*gpu*/, std::size_t count) {
  return memory_.emplace_back(count, std::numeric_limits<double>::quiet_NaN()).data();
}

double* HostDevice::allocate_pinned(std::size_t count) {
  double* const buffer = allocate(0, count);
  pinned_.push_back(buffer);
  return buffer;
}

bool HostDevice::is_pinned(const double* buffer) const {
  return std::ranges::find(pinned_, buffer) != pinned_.end();
}

Stream HostDevice::make_stream(int gpu, bool /*urgent*/) {
  favourites_.push_back(&queues_.emplace_back());
  return {gpu, favourites_.back()};
}

Event HostDevice::make_event(int gpu) {
  return {&events_.emplace_back(EventState{gpu})};
}

void HostDevice::launch(Stream stream, const Kernel& kernel) {
  if (box_of(kernel).empty()) {
    throw std::logic_error("CUDA refuses a launch with no blocks");
  }
  enqueue(stream,
          {.work = [kernel] { std::visit([](const auto& work) { run_grid(work); }, kernel); }});
}

void HostDevice::copy(Stream stream, double* to, const double* from, std::size_t count) {
  enqueue(stream, {.work = [=] { std::copy_n(from, count, to); }});
}

void HostDevice::record(Stream stream, Event event) {
  auto& state = *static_cast<EventState*>(event.handle);
  if (state.gpu != stream.gpu) {
    throw std::logic_error("CUDA refuses to record an event on another GPU's stream");
  }
  state.latest = std::make_shared<bool>(false);
  enqueue(stream, {.work = [happened = state.latest] { *happened = true; }});
}

void HostDevice::wait(Stream stream, Event event) {
  if (stream_waits.count++ != stream_waits.ignored) {
    enqueue(stream, {static_cast<EventState*>(event.handle)->latest, [] {}});
  }
}

void HostDevice::wait_on_host(Event event, const std::function<void()>& meanwhile) {
  if (host_waits.count++ == host_waits.ignored) {
    return;
  }
  while (!*static_cast<EventState*>(event.handle)->latest) {
    meanwhile();
    if (!run_one()) {
      throw std::logic_error("the streams are deadlocked");
    }
  }
}

double HostDevice::seconds_between(Event first, Event second) {
  if (stream_waits.ignored >= 0) {
    return 1;  // a missing wait must show in the results, not just here
  }
  for (const Event event : {first, second}) {
    if (!*static_cast<EventState*>(event.handle)->latest) {
      throw std::logic_error("CUDA refuses to time an event that has not happened");
    }
  }
  return 1;
}

void HostDevice::enqueue(Stream stream, Operation operation) {
  static_cast<Queue*>(stream.handle)->push_back(std::move(operation));
  while (random_() % 4 == 0 && run_one()) {
  }
}

// The favourite stream runs as far ahead as it may, and the others starve, until favours change.
bool HostDevice::run_one() {
  if (random_() % 8 == 0) {
    std::ranges::shuffle(favourites_, random_);
  }
  const auto ready = std::ranges::find_if(favourites_, [](const Queue* queue) {
    return !queue->empty() && (!queue->front().after || *queue->front().after);
  });
  if (ready == favourites_.end()) {
    return false;
  }
  (*ready)->front().work();
  (*ready)->pop_front();
  return true;
}

}  // namespace stencil
