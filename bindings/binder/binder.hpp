// Discover, exchange, plan, apply, report: the whole pipeline for the calling process.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <vector>

#include "pmix/board.hpp"
#include "pmix/records.hpp"
#include "runtime/options/options.hpp"

namespace rankbind {

struct Request {
  Process process;
  Options options;
  std::vector<Warning> warnings;  // from reading the options
};

// CPUs and memory are bound by the time that this exists. The variables are the caller's to set.
struct Binding {
  JobMap map;
  EnvironmentChanges env;
};

// The job must stop, and another rank is saying why.
class StoppedByPeer : public std::exception {};

// Both write warnings and the report. They throw InputError for bad input, and for a warning under
// --strict. After any other fault the process is left unbound, with a warning.

// Plans from the launcher's variables, and talks to no other process.
Binding bind_alone(const Request& request);

// Collective over the job. If the exchange fails, it goes on as bind_alone, unless that could hang
// the job: then it throws OutOfStep.
Binding bind_together(const Request& request,
                      const std::function<std::shared_ptr<Board>()>& connect);

// This process as it is. Throws if the machine cannot be discovered.
JobMap describe_process(const Request& request);

}  // namespace rankbind
