// rankbind in a rank: bind this process, then become the program.
#pragma once

#include <string>

#include "apps/rankbind/command_line.hpp"
#include "runtime/bind/records.hpp"

namespace rankbind {

enum class Way {
  wrapper,  // the user wrote rankbind before the program
  agent,    // a rankbind in front of the launcher put it there
  plugin,   // a scheduler's plugin put it there, so even bad input lets the program run
  shim,     // the same, for the preload shim
};

struct RankCall {
  Way way = Way::wrapper;
  std::string started_as;  // the name of the program that this process began as
  Settings flags;
  RankSettings settings;
  std::string file;
  Arguments arguments;  // the program's, with its name
  Environment environment;

  [[nodiscard]] bool was_asked_for() const { return way == Way::wrapper || way == Way::agent; }
};

// Returns only if the program did not start.
int bind_and_run(const RankCall& call);

// A rank of a survey, which runs no program.
int take_part_in_survey(const RankCall& call);

// For a mistake that all of a job's ranks may have made. Says it once a node, and gives the status.
int refuse_in_rank(const Environment& environment, const std::string& reason);

}  // namespace rankbind
