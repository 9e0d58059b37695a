// The one pipeline that every way of binding runs: observe, exchange, plan, agree, commit, report.
//
//   observe   Each rank notes the CPUs, GPUs and variables that it was given.
//   exchange  Those records go to the node's leader. Without an exchange, each rank infers them.
//   plan      The leader plans the node.
//   agree     The leaders share their summaries, and all come to the same decision.
//   commit    Each rank applies its CPUs, memory policy and variables, or none of them.
//   report    The first host's leader gives the warnings and the report.
//
// The ways in differ only in who the peers are, and in what bad input does. Any other fault leaves
// ranks unbound, with a warning, and the job runs.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/bind/peers.hpp"
#include "runtime/bind/records.hpp"
#include "runtime/options/options.hpp"

namespace rankbind {

struct Request {
  Process process;
  std::string host;
  Options options;
  std::vector<Warning> warnings;  // from reading the options
  bool bad_input_stops = true;    // otherwise it leaves its host unbound
  bool is_survey = false;
  std::optional<Survey> survey;  // of one that came before, and has given the plan's warnings
  std::optional<Machine> spare_machine;  // as RankSettings::machine
};

enum class Message {
  shared_warning,  // every rank of the node has it
  warning,
  error,
};

// The stages that touch the system. Tests put faults into them.
struct Stages {
  std::function<RankRecord()> observe;
  std::function<MachineRecord()> discover;
  // Given no placement, it only reads back.
  std::function<Applied(const std::optional<Placement>&)> commit;
  std::function<void(Message, const std::string&)> say;
  // To stderr where the file's name is empty.
  std::function<void(const std::string& file, const std::string& text)> write_report;
};

// The outcome of the first four stages. All but the decision is for leaders.
struct Agreement {
  Decision decision;
  std::vector<HostSummary> hosts;  // by first rank
  std::vector<Warning> job_warnings;
  std::vector<std::string> warnings;          // the job's and the hosts', each once
  std::optional<std::string> error;           // why the job stops
  std::optional<std::string> exchange_error;  // why the other hosts are missing
  bool is_first_host = false;
  bool is_whole_job = false;
};

// Throws ExchangeError if the node's ranks cannot reach one another.
Agreement agree_on_plan(const Request& request, Peers& peers, const Stages& stages);

// The agreed hosts as a plan, with the placements that their summaries hold.
Plan plan_of(const Agreement& agreement);

std::string report_text(const Plan& plan, const Options& options);

// CPUs and memory are bound by the time that this exists. The variables are the caller's to set.
struct Binding {
  JobMap map;
  EnvironmentChanges variables;
};

// The whole pipeline. Nothing if the job must stop, in which case the reason has been given.
std::optional<Binding> bind_rank(const Request& request, Peers peers, const Stages& stages);

// A map that holds only this process.
JobMap map_of_one(const Request& request, MapEntry entry);

}  // namespace rankbind
