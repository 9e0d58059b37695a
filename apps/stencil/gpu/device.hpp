#pragma once

#include <cstddef>
#include <functional>

#include "apps/stencil/exchange/engine.hpp"

namespace stencil {

struct Event {
  void* handle = nullptr;
};

// The few things that the GPU engine asks of CUDA, with CUDA's meanings: work on one stream runs in
// order, and nothing else is ordered without an event. `gpu` is a CUDA ordinal. The device owns all
// that it makes.
class Device {
 public:
  virtual ~Device() = default;

  virtual double* allocate(int gpu, std::size_t count) = 0;
  virtual double* allocate_pinned(std::size_t count) = 0;  // host memory that every GPU can copy
  virtual Stream make_stream(int gpu, bool urgent) = 0;
  virtual Event make_event(int gpu) = 0;

  virtual void launch(Stream stream, const Kernel& kernel) = 0;
  virtual void copy(Stream stream, double* to, const double* from, std::size_t count) = 0;
  virtual void record(Stream stream, Event event) = 0;

  // Both wait for the latest record() before the call, if there was one. The host keeps calling
  // `meanwhile`, which may end the wait by throwing.
  virtual void wait(Stream stream, Event event) = 0;
  virtual void wait_on_host(Event event, const std::function<void()>& meanwhile) = 0;

  // Both events have happened.
  virtual double seconds_between(Event first, Event second) = 0;
};

}  // namespace stencil
