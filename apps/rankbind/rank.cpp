#include "apps/rankbind/rank.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "apps/rankbind/commands.hpp"
#include "apps/rankbind/installation.hpp"
#include "apps/rankbind/program.hpp"
#include "apps/rankbind/undo.hpp"
#include "pmix/client.hpp"
#include "runtime/bind/handover.hpp"
#include "runtime/bind/messages.hpp"
#include "runtime/bind/survey.hpp"
#include "runtime/bind/system_stages.hpp"
#include "runtime/launcher/rules.hpp"
#include "runtime/launcher/start.hpp"
#include "runtime/options/option_table.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

// This process, with its node's store. That is joined on first use, and then kept.
struct Self {
  Process process;
  std::optional<Warning> unplaceable;
  std::optional<NodeStore> joined;

  NodeStore& store(StoreUse use = StoreUse::sharing) {
    return joined ? *joined : joined.emplace(join_node_store(process, use));
  }

  // The answer of the first of the node's ranks to ask.
  template <typename Question>
  bool ask_once(const std::string& key, std::chrono::milliseconds timeout, Question question) {
    return store().once(key, timeout, [&] { return question() ? "yes" : "no"; }) == "yes";
  }
};

// With its launcher's variables in disorder, a process is treated as alone.
Self observe_self(const RankCall& call) {
  Self self{.process = {.environment = call.environment}};
  const auto fault = attempt([&] {
    self.process = observe_process(getpid(), call.environment, call.started_as);
    self.process.started_directly |= call.way == Way::agent;
    self.unplaceable = complete_launch(self.process);
  });
  if (fault) {
    self.unplaceable = left_unbound(*fault);
  }
  return self;
}

Request request_for(const RankCall& call, const Self& self) {
  Request request = make_request(self.process, call.flags);
  request.bad_input_stops = call.was_asked_for() || request.options.strict;
  request.survey = call.settings.survey;
  request.spare_machine = call.settings.machine;
  if (call.way == Way::agent) {
    request.warnings.clear();  // the command in front of the launcher has given them
  }
  return request;
}

// A program that uses the API is promised the whole map under `mpirun rankbind`. That takes an
// exchange, which is safe only if every rank is sure to come to it.
bool is_promised_whole_map(const RankCall& call, const Request& request, Self& self) {
  const Process& process = self.process;
  const auto has_one_program = rules_of(process.launch.launcher).has_one_program;
  if (!call.was_asked_for() || !process.started_directly || has_one_program == nullptr ||
      !has_one_program(process.environment) || process.launch.size == 1 ||
      process.launch.size > most_ranks_for_whole_map) {
    return false;
  }
  return self.ask_once("uses the API", request.options.timeout, [&] {
    return uses_rankbind_api(call.arguments, program_folders(process), process.environment);
  });
}

bool exchanges(const RankCall& call, Request& request, Self& self) {
  const Options& options = request.options;
  const Launch& launch = self.process.launch;
  if (options.scope == Scope::node ||
      lookup(call.environment, RANKBIND_EXCHANGED_VARIABLE) == identity(launch)) {
    return false;
  }
  if (has_pmix_server(launch, call.environment)) {
    return options.scope == Scope::job || options.report ||
           is_promised_whole_map(call, request, self);
  }
  if (options.scope == Scope::job && launch.size != 1) {
    request.warnings.push_back({"--scope job needs PMIx, so each node is planned on its own",
                                "use mpirun or `srun --mpi=pmix`, or --scope node"});
  }
  return false;
}

Peers whole_job(const Request& request, Self& self) {
  self.joined.reset();
  const auto connect = [&process = self.process, timeout = request.options.timeout,
                        is_survey = request.is_survey] {
    if (!is_survey) {
      check_program_can_reconnect(process.environment);
    }
    return connect_to_pmix(timeout,
                           process.daemon ? std::optional(process.daemon->pid) : std::nullopt,
                           rules_of(process.launch.launcher).fences_some_ranks);
  };
  return {self.store(StoreUse::exchange), self.process.launch, request.options.timeout, connect};
}

// Under a device cgroup, only a rank itself can find out which GPU the launcher gave it. So such
// ranks must meet to share out the cores. They all exist by now, but as not all need come, they
// wait briefly.
Peers peers_on_node(const Request& request, Self& self) {
  constexpr std::chrono::milliseconds brief = std::chrono::seconds(5);
  const Process& process = self.process;
  const bool is_launchers_own = !process.daemon || process.daemon_known_by_name;
  if (process.launch.local_size == 1 || !is_launchers_own || !launcher_chose_gpus(process)) {
    return {};
  }
  const Options& options = request.options;
  return {self.store(StoreUse::exchange), process.launch,
          options.given.contains("timeout") ? options.timeout : brief, nullptr};
}

// An exchange hides a missing MPI_Finalize from the launcher, so a library in the program must
// look out for it.
void guard_finalize(const RankCall& call, const Request& request, Self& self,
                    Environment& environment) {
  const Process& process = self.process;
  if (!process.launch.has_several_hosts() || !must_finalize(process)) {
    return;
  }
  environment[RANKBIND_MUST_FINALIZE_VARIABLE] = process.launch.job;
  const std::string& program = call.arguments.at(skip_prefixes(call.arguments));
  const auto uses_mpi = [&] {
    return is_preloadable_mpi_program(call.arguments, program_folders(process),
                                      process.environment);
  };
  if (call.way != Way::shim && can_preload_shim() &&
      self.ask_once("uses MPI: " + program, request.options.timeout, uses_mpi)) {
    preload_shim(environment);
  }
}

// Makes `environment` the one to give the program. False if the job must stop.
bool bind_self(const RankCall& call, Request request, Self& self, Words program,
               Environment& environment) {
  const Inheritance inheritance = observe_inheritance();
  const bool with_exchange = exchanges(call, request, self);
  Peers peers = with_exchange ? whole_job(request, self) : peers_on_node(request, self);
  const Stages stages = system_stages(request, self.store(), program);
  // A job that cannot have its claim must not run, however rankbind came into it.
  if (const auto refusal = attempt([&] { claim_for_job(request, stages, program); })) {
    stages.say(Message::error, refusal->message);
    return false;
  }
  const std::vector<int> programs_own = inheritable_descriptors();
  const std::optional<Binding> binding = bind_rank(request, std::move(peers), stages);
  if (!binding) {
    return false;
  }
  change_environment(environment, hand_over(*binding, self.process.launch));
  if (with_exchange) {
    guard_finalize(call, request, self, environment);
  }
  withhold_other_descriptors(programs_own);
  if (!call.was_asked_for()) {
    note_how_to_undo(inheritance, call.environment, environment);
    if (with_exchange) {
      environment[RANKBIND_EXCHANGED_VARIABLE] = identity(self.process.launch);
    }
  }
  return true;
}

Warning would_confine(const std::string& launcher) {
  return {fmt::format("{} starts or places other processes, so the command is left unbound",
                      in_quotes(launcher)),
          base_name(launcher) == "numactl"
              ? "take it out, or put rankbind after it"
              : "put rankbind just before it, or just before the program"};
}

// Throws InputError under --strict.
bool go_on_with_warning(const Warning& reason, const Request& request, Self& self) {
  deliver_warnings({to_string(reason)}, request.options.strict, false);
  say_once(self.store(), "warning", to_string(reason));
  return true;
}

// False if the job must stop. Throws InputError.
bool prepare(const RankCall& call, Self& self, Environment& environment) {
  Request request = request_for(call, self);
  if (request.options.off) {
    environment[variable_for("off")] = "1";
    return true;
  }
  if (call.way != Way::shim && was_handed_over(self.process)) {
    return call.flags.empty() ||
           go_on_with_warning(
               {"this rank is already bound, so the second rankbind's options are ignored",
                "give them to the first, or set them as RANKBIND_ variables"},
               request, self);
  }
  if (call.way != Way::wrapper && was_spawned(self.process)) {
    return go_on_with_warning(
        {"processes that MPI_Comm_spawn starts run unbound, since a plan for them would take "
         "their parents' places",
         "to bind them all the same, spawn them through the rankbind command"},
        request, self);
  }
  // The shim can bind a command that runs a launcher, as it takes the binding back for that.
  const Arguments program = words_with_scripts(call.arguments, program_folders(self.process));
  const auto launcher = call.way == Way::shim ? std::nullopt : launcher_among(program);
  if (!self.unplaceable && !launcher) {
    return bind_self(call, std::move(request), self, program, environment);
  }
  if (!self.unplaceable && call.way == Way::plugin) {
    bind_through_shim(environment);
    return true;
  }
  const Warning reason = self.unplaceable ? *self.unplaceable : would_confine(*launcher);
  if (request.options.claim != Claiming::no && !was_spawned(self.process)) {
    say_once(self.store(), "error", "nothing can be claimed: " + to_string(reason));
    return false;
  }
  return go_on_with_warning(reason, request, self);
}

}  // namespace

int bind_and_run(const RankCall& call) {
  Self self = observe_self(call);
  Environment environment = call.environment;
  if (call.way == Way::shim) {
    // The mark keeps the shim from coming back here, whatever happens next.
    environment[bound_variable] = identity(self.process.launch);
    note_how_to_undo(observe_inheritance(), call.environment, environment);
  }
  bool goes_on = true;
  if (is_switched_on("off", call.flags, call.environment) ||
      call.environment.contains(off_on_all_hosts_variable)) {
    environment[variable_for("off")] = "1";  // for a shim in the program
  } else if (const auto fault = attempt([&] { goes_on = prepare(call, self, environment); })) {
    goes_on = !is_switched_on("strict", call.flags, call.environment) &&
              (!call.was_asked_for() || !fault->is_bad_input);
    say_once(self.store(), goes_on ? "warning" : "error",
             goes_on ? to_string(left_unbound(*fault)) : fault->message);
  }
  if (!goes_on) {
    return exit_bad_input;
  }
  const ExecFailure failure =
      become(call.file, call.arguments, environment, program_folders(self.process));
  say_once(self.store(), "error", failure.message);
  return failure.status;
}

int take_part_in_survey(const RankCall& call) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // with the launcher's daemon, the survey has ended
  Self self = observe_self(call);
  if (self.unplaceable) {
    throw std::runtime_error(self.unplaceable->cause);
  }
  Request request = request_for(call, self);
  request.is_survey = true;
  Peers peers = whole_job(request, self);
  Agreement agreement = agree_on_plan(request, peers, system_stages(request, self.store(), {}));
  static_cast<void>(peers.leave());
  if (agreement.is_first_host && !agreement.is_whole_job) {
    throw std::runtime_error(agreement.exchange_error.value_or("some ranks did not take part"));
  }
  if (agreement.is_first_host) {
    print(
        to_output(survey_result(std::move(agreement), request.options, call.settings.list_hosts)));
  }
  return EXIT_SUCCESS;
}

int refuse_in_rank(const Environment& environment, const std::string& reason) {
  Self self = observe_self({.environment = environment});
  say_once(self.store(), "error", reason);
  return exit_bad_input;
}

}  // namespace rankbind
