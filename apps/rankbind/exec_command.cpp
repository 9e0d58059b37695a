// The ways in that run a program: each reads its own words, and hands on to rank.hpp or front.hpp.
#include <cstdlib>

#include "apps/rankbind/commands.hpp"
#include "apps/rankbind/front.hpp"
#include "apps/rankbind/program.hpp"
#include "apps/rankbind/rank.hpp"
#include "apps/rankbind/undo.hpp"
#include "runtime/bind/handover.hpp"
#include "runtime/bind/wire.hpp"
#include "runtime/launcher/start.hpp"

namespace rankbind {
namespace {

// The call that a rankbind in front of the launcher arranged. The program sees no trace of that.
RankCall agent_call(const Invocation& invocation) {
  RankCall call{.way = Way::agent, .environment = invocation.environment};
  call.settings =
      decode<RankSettings>(lookup(call.environment, rank_settings_variable).value_or(""))
          .value_or(RankSettings{});
  Arguments words = call.settings.flags;
  words.insert(words.end(), invocation.arguments.begin(), invocation.arguments.end());
  CommandLine line = parse_command_line(commands.front(), words);
  call.flags = std::move(line.flags);
  call.arguments = std::move(line.operands);
  call.file = call.arguments.at(0);
  call.environment.erase(rank_settings_variable);
  std::erase_if(call.environment, [](const auto& variable) {
    return variable.second.ends_with(fmt::format(" {} --", rank_word));
  });
  return call;
}

}  // namespace

int exec_command(const Command& command, const Invocation& invocation) {
  CommandLine line;
  if (const auto fault =
          attempt([&] { line = parse_command_line(command, invocation.arguments); })) {
    return refuse_in_rank(invocation.environment, fault->message);
  }
  if (line.answer) {
    print(*line.answer);
    return EXIT_SUCCESS;
  }
  if (line.operands.empty()) {
    return refuse_in_rank(
        invocation.environment,
        "no program to run; use `rankbind mpirun -np 4 ./app`, or see `rankbind --help`");
  }
  // A rankbind that the user wrote takes over from one that a shim or plugin brought in.
  Environment environment = invocation.environment;
  undo_binding(environment);
  if (const auto status = go_in_front(line, environment)) {
    return *status;
  }
  return bind_and_run({.started_as = invocation.program,
                       .flags = line.flags,
                       .file = line.operands.front(),
                       .arguments = line.operands,
                       .environment = environment});
}

int rank_command(const Invocation& invocation) {
  return bind_and_run(agent_call(invocation));
}

int survey_command(const Invocation& invocation) {
  if (lookup(invocation.environment, "HWLOC_COMPONENTS") == hwloc_without_devices) {
    unsetenv("HWLOC_COMPONENTS");
  }
  return take_part_in_survey(agent_call(invocation));
}

int task_command(const Invocation& invocation) {
  if (invocation.arguments.empty()) {
    std::vector<Warning> ignored;
    resolve_options(command::exec, {{"config", {"/dev/null"}}}, invocation.environment, ignored);
    return EXIT_SUCCESS;
  }
  return bind_and_run({.way = Way::plugin,
                       .file = invocation.arguments.front(),
                       .arguments = invocation.arguments,
                       .environment = invocation.environment});
}

int resume_command(const Invocation& invocation) {
  constexpr std::size_t own_words = 2;
  if (invocation.arguments.size() <= own_words) {
    return EXIT_SUCCESS;
  }
  const std::string& preload = invocation.arguments[0];
  // It is a path, and must not be looked for on the PATH.
  const std::string& path = invocation.arguments[1];
  RankCall call{.way = Way::shim,
                .started_as = path,
                .file = path.find('/') == std::string::npos ? "./" + path : path,
                .arguments = {invocation.arguments.begin() + own_words, invocation.arguments.end()},
                .environment = invocation.environment};
  if (!preload.empty()) {
    call.environment["LD_PRELOAD"] = preload.substr(preload.find('=') + 1);
  }
  if (call.environment.contains(bound_variable) ||
      call.environment.contains(RANKBIND_UNDO_VARIABLE)) {
    undo_binding(call.environment);
    throw InputError("{}", become(call.file, call.arguments, call.environment, {}).message);
  }
  return bind_and_run(call);
}

}  // namespace rankbind
