// The wrapper: bind this rank, then become the program.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "apps/rankbind/commands.hpp"
#include "apps/rankbind/program.hpp"
#include "apps/rankbind/undo.hpp"
#include "bindings/binder/handover.hpp"
#include "bindings/binder/messages.hpp"
#include "bindings/binder/steps.hpp"
#include "bindings/preload/protocol.h"
#include "pmix/pmix_board.hpp"
#include "runtime/apply/apply.hpp"
#include "runtime/options/option_table.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

// Connecting is not free of effects: if only some ranks do it, the program's MPI_Init fails.
bool takes_part_in_exchange(Request& request, bool every_rank_comes) {
  const Options& options = request.options;
  const Process& process = request.process;
  const Launch& launch = process.launch;
  if (lookup(process.environment, RANKBIND_EXCHANGED_VARIABLE) == identity(launch)) {
    return false;
  }
  // An outer launcher's server, as under `srun torchrun`, is not this job's.
  const bool possible =
      has_pmix_server(process.environment) && launch.size &&
      launch.launcher != Launcher::torchrun && launch.launcher != Launcher::none &&
      (launch.launcher == Launcher::open_mpi ||
       lookup(process.environment, "PMIX_RANK") == std::to_string(number(launch.rank)));
  if (options.scope == Scope::job && !possible && launch.size != 1) {
    request.warnings.push_back({"--scope job needs PMIx, so each node is planned on its own",
                                "use mpirun or `srun --mpi=pmix`, or --scope node"});
  }
  if (options.scope != Scope::automatic || options.report) {
    return possible && options.scope != Scope::node;
  }
  // The exchange would have to override the user's own choice of PMIx store.
  const bool overrides_user =
      !changes_for_second_client(process.environment).empty() &&
      lookup(process.environment, "PMIX_MCA_gds").value_or("hash") != "hash";
  return possible && every_rank_comes && !overrides_user;
}

// Binds this process, and makes `environment` the one to give the program.
void bind_process(const Request& request, bool with_exchange, Environment& environment) {
  const std::vector<int> programs_own = inheritable_descriptors();
  Binding binding;
  if (with_exchange) {
    const EnvironmentChanges changes = changes_for_second_client(environment);
    change_environment(environment, changes);
    for (const auto& [name, value] : changes) {
      setenv(name.c_str(), value->c_str(), 1);
    }
    const std::optional<Starter>& starter = request.process.starter;
    binding =
        bind_together(request, [timeout = request.options.timeout,
                                server = starter ? std::optional(starter->pid) : std::nullopt] {
          return connect_to_pmix(timeout, server);
        });
  } else {
    binding = bind_alone(request);
  }
  change_environment(environment, hand_over(binding, request.process.launch));
  withhold_other_descriptors(programs_own);
}

// With its launcher's variables in disorder, a process is treated as alone, for the sake of
// messages.
std::pair<Process, std::optional<Fault>> observe(const Environment& environment,
                                                 const std::string& program) {
  Process process{.environment = environment};
  auto fault = attempt([&] { process = observe_process(getpid(), environment, program); });
  return {std::move(process), std::move(fault)};
}

Request make_request(const Process& process, const Settings& flags) {
  Request request{.process = process};
  request.options = resolve_options(command::exec, flags, process.environment, request.warnings);
  if (!request.options.given.contains("timeout")) {
    // The ranks of a large job start further apart.
    request.options.timeout += std::chrono::seconds(process.launch.size.value_or(0) / 100);
  }
  return request;
}

std::optional<Warning> reason_to_stand_aside(const Process& process, const CommandLine& line) {
  const std::vector<char*> argv = as_argv(line.operands);
  if (rankbind_is_launcher(argv.data()) != 0) {
    return Warning{fmt::format("{} starts or places other processes, so it is left unbound",
                               in_quotes(line.operands.front())),
                   "put rankbind after it, just before the program"};
  }
  if (was_handed_over(process) && !line.flags.empty()) {
    return Warning{"this rank is already bound, so the second rankbind's options are ignored",
                   "give them to the first, or set them as RANKBIND_ variables"};
  }
  return std::nullopt;
}

// By its variable alone, for when the other options cannot be read.
bool is_strict(const Environment& environment) {
  Options options;
  const auto table = option_table();
  if (const auto text = lookup(environment, variable_for("strict")); text && !trim(*text).empty()) {
    static_cast<void>(attempt(
        [&] { std::ranges::find(table, "strict", &OptionSpec::name)->set(options, trim(*text)); }));
  }
  return options.strict;
}

int stop(const Process& process, std::string_view reason) {
  say_once(process, "error", reason);
  return exit_bad_input;
}

int stop_for_peer() {
  // Launchers end a job at its first failure, which must not come before rank 0 has spoken.
  std::this_thread::sleep_for(std::chrono::seconds(1));
  return exit_bad_input;
}

}  // namespace

int exec_command(const Command& command, const Invocation& invocation) {
  const auto [process, fault] = observe(invocation.environment, invocation.program);
  Environment environment = invocation.environment;
  try {
    const CommandLine line = parse_command_line(command, invocation.arguments);
    if (line.answer) {
      print(*line.answer);
      return EXIT_SUCCESS;
    }
    if (line.operands.empty()) {
      throw InputError(
          "no program to run; use `mpirun -np 4 rankbind ./app`, or see `rankbind --help`");
    }
    Request request = make_request(process, line.flags);
    if (const auto reason = fault ? left_unbound(*fault) : reason_to_stand_aside(process, line)) {
      deliver_warnings({to_string(*reason)}, request.options.strict,
                       process.launch.local_rank == 0);
    } else if (!was_handed_over(process)) {
      const bool with_exchange = takes_part_in_exchange(request, process.started_directly);
      bind_process(request, with_exchange, environment);
    }
    return run_program(process, line.operands.front(), line.operands, environment);
  } catch (const StoppedByPeer&) {
    return stop_for_peer();
  } catch (const std::runtime_error& error) {
    return stop(process, error.what());
  }
}

int resume_command(const Invocation& invocation) {
  constexpr std::size_t own_words = 2;
  if (invocation.arguments.size() <= own_words) {
    return EXIT_SUCCESS;
  }
  const std::string& preload = invocation.arguments[0];
  // It is a path, and must not be looked for on the PATH.
  const std::string& path = invocation.arguments[1];
  const std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  const Arguments arguments(invocation.arguments.begin() + own_words, invocation.arguments.end());
  const auto [process, disorder] = observe(invocation.environment, file);

  Environment environment = invocation.environment;
  if (!preload.empty()) {
    environment["LD_PRELOAD"] = preload.substr(preload.find('=') + 1);
  }
  if (environment.contains(bound_variable) || environment.contains(RANKBIND_UNDO_VARIABLE)) {
    undo_binding(environment);
    return run_program(process, file, arguments, environment);
  }
  // The mark keeps the shim from coming back here, whatever happens next.
  environment[bound_variable] = identity(process.launch);
  bool strict = false;
  std::optional<Fault> fault = disorder;
  try {
    strict = is_strict(environment);
    Request request = make_request(process, {});
    strict = request.options.strict;
    if (!fault) {
      // An exchange has side effects that nobody has agreed to here, so it must be asked for.
      const bool with_exchange = takes_part_in_exchange(request, false);
      if (with_exchange) {
        environment[RANKBIND_EXCHANGED_VARIABLE] = identity(process.launch);
      }
      const Inheritance inheritance = observe_inheritance();
      bind_process(request, with_exchange, environment);
      note_how_to_undo(inheritance, invocation.environment, environment);
    }
  } catch (const StoppedByPeer&) {
    if (strict) {
      return stop_for_peer();
    }
  } catch (const OutOfStep& error) {
    return stop(process, error.what());
  } catch (const std::exception& error) {
    fault = Fault{error.what()};
  }
  // Nobody asked for rankbind on this command line, so even bad input lets the program run.
  if (fault && strict) {
    return stop(process, fault->message);
  }
  if (fault) {
    say_once(process, "warning", to_string(left_unbound(*fault)));
  }
  return run_program(process, file, arguments, environment);
}

}  // namespace rankbind
