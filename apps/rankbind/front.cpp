#include "apps/rankbind/front.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "apps/rankbind/commands.hpp"
#include "apps/rankbind/installation.hpp"
#include "apps/rankbind/program.hpp"
#include "runtime/bind/messages.hpp"
#include "runtime/bind/survey.hpp"
#include "runtime/launcher/start.hpp"
#include "runtime/machine/discovery.hpp"
#include "runtime/options/option_table.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

namespace fs = std::filesystem;

using Values = std::map<std::string, std::string>;

// Other hosts may have neither these variables nor this config file, so every option goes along.
Values values_for_ranks(const Options& options) {
  Values values;
  for (const OptionSpec& option : option_table()) {
    const auto given = options.given.find(std::string(option.name));
    if (given == options.given.end() || (option.commands & command::exec) == 0) {
      continue;
    }
    std::string& value = values.insert(*given).first->second;
    if (option.name == "config") {
      value = "/dev/null";  // its keys are among the values, and it stands in for any other file
    } else if (option.kind == OptionKind::path && access(value.c_str(), F_OK) == 0) {
      value = fs::absolute(value);
    }
  }
  return values;
}

Arguments as_flags(const Values& values) {
  Arguments flags;
  for (const auto& [name, value] : values) {
    flags.push_back(fmt::format("--{}={}", name, value));
  }
  return flags;
}

struct Job {
  Arguments command;
  Environment environment;
};

// `job` with rankbind's command `word` before each program, and `options` before that.
Job through_rankbind(Job job, const WayIn& way, std::string_view word, const Values& values,
                     RankSettings settings, Arguments options = {},
                     const std::string& program = own_path()) {
  const Arguments flags = as_flags(values);
  for (const std::string& variable : way.agent_variables) {
    job.environment[variable] = fmt::format("{} {} --", program, word);
    settings.flags = flags;  // an agent's words are split at spaces
  }
  options.insert(options.end(), {program, std::string(word)});
  options.insert(options.end(), flags.begin(), flags.end());
  options.emplace_back("--");
  std::size_t added = 0;
  for (const std::size_t at : way.programs) {
    job.command.insert(job.command.begin() + static_cast<std::ptrdiff_t>(at + added),
                       options.begin(), options.end());
    added += options.size();
  }
  job.environment[rank_settings_variable] = settings_text(std::move(settings));
  return job;
}

Job through_shim(Job job, const Values& values) {
  bind_through_shim(job.environment);
  for (const auto& [name, value] : values) {
    job.environment[variable_for(name)] = value;
  }
  return job;
}

RankSettings first_settings(const Options& options, const Environment& environment) {
  RankSettings settings;
  if (std::error_code error; options.machine && fs::is_regular_file(*options.machine, error)) {
    settings.machine = find_machine(options.machine, environment, options.policy.gpus_per_rank > 0);
  }
  return settings;
}

struct SurveyOutcome {
  std::optional<SurveyResult> result;
  std::optional<Warning> failure;  // with neither, the launcher is busy or will give its own error
  bool lacks_rankbind = false;
};

// rankbind's own complaint, or else the launcher's first line that is no mere warning.
std::string cause_in(const std::string& errors) {
  constexpr std::string_view own = "rankbind: error: ";
  if (const std::size_t at = errors.find(own); at != std::string::npos) {
    return errors.substr(at + own.size(), errors.find('\n', at) - at - own.size());
  }
  for (const std::string_view line : split(errors, "\n")) {
    if (!line.starts_with("--") && line.find("Warning:") == std::string_view::npos) {
      return in_quotes(line);
    }
  }
  return "the launcher gave no reason";
}

SurveyOutcome take_survey(const Job& job, const WayIn& way, const Options& options,
                          RankSettings settings) {
  Job survey = through_rankbind(job, way, survey_word, values_for_ranks(options),
                                std::move(settings), way.survey_options.value());
  survey.environment.insert(way.survey_variables.begin(), way.survey_variables.end());
  const Captured output = capture(survey.command, survey.environment, options.timeout, [] {
    say("error", "interrupted during the survey, so the program was not started");
  });
  SurveyOutcome outcome{.result = find_survey_result(output.out)};
  const auto names_rankbind = [](const Captured& said) {
    return said.err.find(own_path()) != std::string::npos;
  };
  const bool was_busy =
      !way.busy_message.empty() && output.err.find(way.busy_message) != std::string::npos;
  if (outcome.result || was_busy) {
    return outcome;
  }
  const std::string cause =
      output.timed_out ? fmt::format("did not finish within {:g} s",
                                     std::chrono::duration<double>(options.timeout).count())
                       : fmt::format("failed ({})", cause_in(output.err));
  // Open MPI 4 names an agent that it cannot find, but exits 0.
  const auto starts = [&](const std::string& program) {
    const Job trial = through_rankbind(job, way, "--version", {}, {}, {}, program);
    const Captured said = capture(trial.command, trial.environment, options.timeout);
    return said.succeeded && !names_rankbind(said);
  };
  if (output.timed_out || (output.succeeded && !names_rankbind(output)) || starts(own_path())) {
    outcome.failure = {fmt::format("the survey {}, so each node is planned on its own", cause),
                       output.timed_out ? "raise --timeout, or skip the survey with --scope node"
                                        : "skip the survey with --scope node"};
  } else if (starts("true")) {
    outcome.lacks_rankbind = true;
    outcome.failure = {
        fmt::format("the launcher cannot start {} for every rank, so the job runs unbound",
                    own_path()),
        "install rankbind at that path on every host"};
  }
  return outcome;
}

// Throws InputError if the job must not start.
void deliver(const SurveyResult& result, const Options& options) {
  if (result.error) {
    throw InputError("{}", *result.error);
  }
  deliver_warnings(result.warnings, options.strict, true);
  if (options.report && options.report->empty()) {
    write_all(STDERR_FILENO, result.report);
  } else if (options.report) {
    if (const auto fault = attempt([&] { write_file(*options.report, result.report); })) {
      deliver_warnings({"--report: " + fault->message}, options.strict, true);
    }
  }
}

std::optional<Warning> obstacle_to(const WayIn& way) {
  if (way.programs.empty() && own_path().find_first_of(" :") != std::string::npos) {
    return Warning{fmt::format("the launcher would split the path {}, so the job runs unbound",
                               in_quotes(own_path())),
                   "install rankbind where there is no space or ':', or put it before the program"};
  }
  return way.obstacle;
}

// The survey would use up what a pipe holds, as in `mpirun --app <(...)`.
bool names_a_pipe(const Arguments& command) {
  return std::ranges::any_of(command, [](const std::string& word) {
    const std::string path = word.substr(word.rfind('=') + 1);
    std::error_code error;
    return path == "/dev/stdin" || fs::is_fifo(path, error);
  });
}

// Throws InputError if the job must not run unbound.
void leave_unbound(const Warning& reason, const Options& options) {
  if (options.claim != Claiming::no) {
    throw InputError("nothing can be claimed: {}", to_string(reason));
  }
  deliver_warnings(texts_of({reason}), options.strict, true);
}

Job arrange(Job job, const WayIn& way, const Options& options) {
  if (const auto obstacle = obstacle_to(way)) {
    leave_unbound(*obstacle, options);
    return job;
  }
  Values values = values_for_ranks(options);
  RankSettings settings = first_settings(options, job.environment);
  if (way.agent_variables.empty() && way.programs.empty()) {
    return through_shim(std::move(job), values);
  }
  // What a claim will get is not known until it is taken.
  if (way.survey_options && options.scope != Scope::node && options.claim == Claiming::no &&
      !names_a_pipe(job.command)) {
    SurveyOutcome survey = take_survey(job, way, options, settings);
    if (survey.failure) {
      deliver_warnings(texts_of({*survey.failure}), options.strict, true);
    }
    if (survey.lacks_rankbind) {
      return job;
    }
    values["scope"] = "node";
    if (survey.result) {
      deliver(*survey.result, options);
      values["report"] = "no";
      settings.survey = std::move(survey.result->survey);
    }
  }
  return through_rankbind(std::move(job), way, rank_word, values, std::move(settings));
}

}  // namespace

std::optional<int> go_in_front(const CommandLine& line, const Environment& environment) {
  Job job{line.operands, environment};
  const std::size_t launcher = skip_prefixes(job.command);
  if (!can_go_in_front(Words(job.command).subspan(launcher))) {
    return std::nullopt;
  }
  std::vector<Warning> warnings;
  const Options options = is_switched_on("off", line.flags, environment)
                              ? Options{.off = true}
                              : resolve_options(command::exec, line.flags, environment, warnings);
  if (options.off) {
    job.environment[variable_for("off")] = job.environment[off_on_all_hosts_variable] = "1";
  } else if (launcher > 0) {
    // Programs such as timeout and env then apply to the survey too.
    const auto start = job.command.begin() + static_cast<std::ptrdiff_t>(launcher);
    const Arguments rest = behind_rankbind(options, {start, job.command.end()});
    job.command.erase(start, job.command.end());
    job.command.insert(job.command.end(), rest.begin(), rest.end());
  } else if (find_program(job.command.front(), path_folders(environment))) {
    deliver_warnings(texts_of(warnings), options.strict, true);
    const WayIn way = find_way_in(job.command, environment);
    job = arrange(std::move(job), way, options);
  }
  return become(job.command, job.environment);
}

Arguments behind_rankbind(const Options& options, const Arguments& command) {
  Arguments words = as_flags(values_for_ranks(options));
  static_cast<void>(settings_text({.flags = words}));
  words.insert(words.begin(), {own_path(), "exec"});
  words.emplace_back("--");
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

std::vector<HostSummary> survey_hosts(const Arguments& command, const Options& options,
                                      const Environment& environment) {
  const WayIn way = find_way_in(command, environment);
  if (!way.survey_options || obstacle_to(way)) {
    return {};
  }
  RankSettings settings = first_settings(options, environment);
  settings.list_hosts = true;
  SurveyOutcome survey = take_survey({command, environment}, way, options, std::move(settings));
  if (survey.failure) {
    deliver_warnings({"the hosts could not be surveyed, so they are taken to be alike, and in no "
                      "NVLink domain; check that each is up and has rankbind"},
                     options.strict, true);
  }
  return survey.result ? std::move(survey.result->hosts) : std::vector<HostSummary>{};
}

}  // namespace rankbind
