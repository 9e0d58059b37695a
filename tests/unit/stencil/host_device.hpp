// A stand-in for a GPU. It runs the real kernels on the host, with the real thread arithmetic, and
// takes every liberty that CUDA allows: work is queued, and streams advance in a seeded, hostile
// order, only as far as the host insists. New memory holds NaNs.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <random>
#include <vector>

#include "apps/stencil/gpu/device.hpp"

namespace stencil {

class HostDevice final : public Device {
 public:
  explicit HostDevice(unsigned seed) : random_(seed) {}

  double* allocate(int gpu, std::size_t count) override;
  double* allocate_pinned(std::size_t count) override;
  Stream make_stream(int gpu, bool urgent) override;
  Event make_event(int gpu) override;
  void launch(Stream stream, const Kernel& kernel) override;
  void copy(Stream stream, double* to, const double* from, std::size_t count) override;
  void record(Stream stream, Event event) override;
  void wait(Stream stream, Event event) override;
  void wait_on_host(Event event, const std::function<void()>& meanwhile) override;
  double seconds_between(Event first, Event second) override;

  [[nodiscard]] bool is_pinned(const double* buffer) const;

  // The calls to either kind of wait so far, and the one to ignore, as if it had been left out.
  struct Waits {
    int count = 0;
    int ignored = -1;
  };
  Waits stream_waits;
  Waits host_waits;

  using Happened = std::shared_ptr<bool>;

  struct Operation {
    Happened after;
    std::function<void()> work;
  };

  using Queue = std::deque<Operation>;  // what a stream's handle points to

 private:
  struct EventState {
    int gpu = 0;
    Happened latest = std::make_shared<bool>(true);
  };

  void enqueue(Stream stream, Operation operation);
  bool run_one();

  std::mt19937 random_;
  std::vector<std::vector<double>> memory_;
  std::vector<const double*> pinned_;
  std::deque<Queue> queues_;
  std::vector<Queue*> favourites_;
  std::deque<EventState> events_;
};

}  // namespace stencil
