#include "runtime/bind/pipeline.hpp"

#include <algorithm>

#include "runtime/bind/messages.hpp"
#include "runtime/bind/node_plan.hpp"
#include "runtime/report/json.hpp"
#include "runtime/report/text_reports.hpp"

namespace rankbind {
namespace {

Warning going_on_alone(const ExchangeError& error, bool whole_job = true) {
  if (!whole_job) {
    return {fmt::format("{}, so each keeps the CPUs that came with its GPU", error.what()),
            "start every rank through rankbind, or raise --timeout"};
  }
  return {fmt::format("{}, so there is no map of the whole job", error.what()),
          "put rankbind in front of the launcher, start every rank through it, raise --timeout, or "
          "use --scope node"};
}

template <typename Item>
void append(std::vector<Item>& to, const std::vector<Item>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

std::vector<MapEntry> whole_map(const std::vector<HostSummary>& hosts) {
  std::vector<MapEntry> map;
  for (const HostSummary& host : hosts) {
    for (std::size_t local = 0; local < std::min(host.placements.size(), host.ranks.size());
         ++local) {
      map.push_back(
          {host.ranks[local], local, host.name, host.nvlink_domain, true, host.placements[local]});
      map.back().placement.env.clear();
    }
  }
  std::ranges::sort(map, {}, &MapEntry::rank);
  return map;
}

// Every leader has the same summaries, and so comes to the same decision. In a survey only the
// first needs to.
Agreement agree(const Request& request, Peers& peers, HostSummary own) {
  const Launch& launch = request.process.launch;
  const bool has_map = peers.are_whole_job() && launch.size <= most_ranks_for_whole_map;
  Agreement agreement{.decision = {.nvlink_domain = own.nvlink_domain}};
  agreement.decision.placements = has_map || (request.is_survey && own.wants_report)
                                      ? own.placements
                                      : std::exchange(own.placements, {});
  try {
    agreement.hosts =
        peers.across_hosts(own, request.is_survey ? Readers::first_host : Readers::all);
  } catch (const ExchangeError& error) {
    if (!request.is_survey && dynamic_cast<const JobFenceError*>(&error) != nullptr) {
      own.bad_input = fmt::format(
          "{}, and going on could hang MPI_Init; put rankbind in front of the launcher, or use "
          "--scope node",
          error.what());
    }
    own.warnings.push_back(going_on_alone(error));
    agreement.hosts = {own};
    agreement.exchange_error = error.what();
  }
  const std::vector<HostSummary>& hosts = agreement.hosts;
  if (hosts.empty()) {
    return agreement;
  }
  std::size_t ranks = 0;
  for (const HostSummary& host : hosts) {
    ranks += host.ranks.size();
    if (host.bad_input && !agreement.error) {
      agreement.error = (hosts.size() > 1 ? host.name + ": " : "") + *host.bad_input;
    }
  }
  agreement.is_first_host = hosts.front().ranks == own.ranks;
  agreement.is_whole_job = ranks == launch.size;
  agreement.job_warnings = review_job(hosts);
  agreement.warnings = warning_texts(plan_of(agreement));
  if (!agreement.error && request.options.strict && !agreement.warnings.empty()) {
    agreement.error = strict_error(agreement.warnings);
  }
  agreement.decision.stop = agreement.error.has_value();
  agreement.decision.map = has_map ? whole_map(hosts) : std::vector<MapEntry>{};
  return agreement;
}

void announce(const Agreement& agreement, const Peers& peers, const Stages& stages) {
  if (agreement.error) {
    stages.say(Message::error, *agreement.error);
    return;
  }
  const bool shared = peers.are_inferred() && !agreement.decision.placements.empty();
  for (const std::string& warning : agreement.warnings) {
    stages.say(shared ? Message::shared_warning : Message::warning, warning);
  }
}

Applied commit(const Request& request, const Decision& decision, const Stages& stages) {
  const bool binds = !decision.stop && !decision.placements.empty();
  Applied applied;
  const auto fault = attempt([&] {
    applied = stages.commit(
        binds ? std::optional(decision.placements.at(request.process.launch.local_rank))
              : std::nullopt);
  });
  return fault ? Applied{.own_warnings = {left_unbound(*fault)}} : applied;
}

HostOutcome outcome_of(const std::vector<Applied>& ranks, bool with_placements) {
  HostOutcome outcome;
  for (const Applied& applied : ranks) {
    if (with_placements) {
      outcome.actual.push_back(applied.actual);
    }
    for (const auto* warnings : {&applied.node_warnings, &applied.own_warnings}) {
      std::ranges::copy_if(
          *warnings, std::back_inserter(outcome.warnings),
          [&](const Warning& one) { return std::ranges::count(outcome.warnings, one) == 0; });
    }
  }
  return outcome;
}

// Says the warnings, or their error under --strict. Gives whether the job stops.
bool conclude(const Request& request, const std::vector<std::string>& warnings, Message kind,
              const Stages& stages) {
  if (request.options.strict && !warnings.empty()) {
    stages.say(Message::error, strict_error(warnings));
    return true;
  }
  for (const std::string& warning : warnings) {
    stages.say(kind, warning);
  }
  return false;
}

// A report on part of the job gets its first rank's number after the file's name.
bool write_report(const Request& request, const Agreement& agreement, const Peers& peers,
                  const Stages& stages) {
  const Launch& launch = request.process.launch;
  Plan plan = plan_of(agreement);
  plan.hosts.front().first_local_rank = peers.are_inferred() ? launch.local_rank : 0;
  std::string file = request.options.report.value_or("");
  file += file.empty() || agreement.is_whole_job ? "" : fmt::format(".{}", number(launch.rank));
  const auto fault =
      attempt([&] { stages.write_report(file, report_text(plan, request.options)); });
  return fault && conclude(request, {"--report: " + fault->message}, Message::warning, stages);
}

// The leader's part of the last stage. Gives whether the job stops.
bool report_as_leader(const Request& request, Agreement agreement,
                      const std::vector<Applied>& ranks, Peers& peers, const Stages& stages) {
  const bool reports = agreement.hosts.front().wants_report && !agreement.decision.stop;
  std::vector<HostOutcome> outcomes = peers.across_hosts(outcome_of(ranks, reports));
  Agreement news{.hosts = agreement.hosts};
  for (std::size_t host = 0; host < outcomes.size(); ++host) {
    news.hosts.at(host).warnings = outcomes[host].warnings;
    append(agreement.hosts[host].warnings, outcomes[host].warnings);
    agreement.hosts[host].placements = std::move(outcomes[host].actual);
  }
  const bool shared = peers.are_inferred() && ranks.front().own_warnings.empty();
  // No later round holds the other hosts back, so under --strict each gives the reason.
  if ((agreement.is_first_host || request.options.strict) &&
      conclude(request, warning_texts(plan_of(news)),
               shared ? Message::shared_warning : Message::warning, stages)) {
    return true;
  }
  return reports && agreement.is_first_host && write_report(request, agreement, peers, stages);
}

// It is also the barrier that keeps a rank from ending the job before the reason has been given.
bool report(const Request& request, const Agreement& agreement, const Applied& applied,
            Peers& peers, const Stages& stages) {
  bool stop = false;
  const auto or_alone = [&](const auto& step) {
    try {
      step();
    } catch (const ExchangeError& error) {
      std::vector<Warning> warnings = outcome_of({applied}, false).warnings;
      warnings.push_back(going_on_alone(error));
      stop = conclude(request, texts_of(warnings), Message::warning, stages);
    }
  };
  or_alone([&] {
    const std::vector<Applied> ranks = peers.gather(applied);
    if (peers.leads()) {
      or_alone([&] { stop = report_as_leader(request, agreement, ranks, peers, stages); });
    } else {
      peers.accompany();
    }
    stop = peers.broadcast(stop);
  });
  return stop;
}

// Ranks that met only to plan their node report as inferred ones do.
Agreement on_its_own(const Request& request, Decision decision) {
  const Launch& launch = request.process.launch;
  const HostSummary own{.name = request.host,
                        .nvlink_domain = decision.nvlink_domain,
                        .ranks = {launch.rank},
                        .wants_report = request.options.report.has_value()};
  return {.decision = std::move(decision), .hosts = {own}, .is_first_host = true};
}

JobMap map_for(const Request& request, const Decision& decision, const Applied& applied) {
  JobMap map = map_of_one(request, {.nvlink_domain = decision.nvlink_domain,
                                    .bound = applied.bound,
                                    .placement = applied.actual});
  std::vector<MapEntry> all = request.survey ? request.survey->map : decision.map;
  const auto own = std::ranges::find(all, map.self, &MapEntry::rank);
  if (own == all.end()) {
    all.insert(std::ranges::upper_bound(all, map.self, {}, &MapEntry::rank), map.entries.front());
  } else if (!request.survey ||
             (own->host == request.host && own->placement.cpus == applied.actual.cpus)) {
    *own = map.entries.front();
  } else {
    return map;  // the launcher has laid this job out unlike its survey
  }
  map.entries = std::move(all);
  return map;
}

}  // namespace

Agreement agree_on_plan(const Request& request, Peers& peers, const Stages& stages) {
  LocalRank own{.rank = request.process.launch.rank,
                .options_hash = hash_options(request.options, true),
                .gpu_count = request.options.policy.gpus_per_rank};
  own.fault = attempt([&] { own.record = stages.observe(); });
  const std::vector<LocalRank> ranks = peers.gather(own);
  peers.connect();
  Agreement agreement;
  if (peers.leads()) {
    MachineRecord found;
    if (auto fault = attempt([&] { found = stages.discover(); })) {
      found.fault = std::move(fault);
    }
    agreement = agree(request, peers, plan_own_node(request, ranks, found));
  } else {
    peers.accompany();
  }
  agreement.decision = peers.broadcast(agreement.decision);
  return agreement;
}

Plan plan_of(const Agreement& agreement) {
  Plan plan{.warnings = agreement.job_warnings};
  plan.hosts.reserve(agreement.hosts.size());
  for (const HostSummary& host : agreement.hosts) {
    plan.hosts.push_back(
        {host.name, host.ranks,
         std::make_shared<const NodePlan>(NodePlan{host.placements, host.warnings})});
  }
  return plan;
}

std::string report_text(const Plan& plan, const Options& options) {
  return options.json ? plan_json(plan) : plan_table(plan);
}

std::optional<Binding> bind_rank(const Request& request, Peers peers, const Stages& stages) {
  Agreement agreement;
  Disconnection disconnection;
  try {
    agreement = agree_on_plan(request, peers, stages);
  } catch (const ExchangeError& error) {
    const Warning warning = going_on_alone(error, peers.are_whole_job());
    disconnection = peers.leave();
    peers = Peers();
    if (conclude(request, texts_of({warning}), Message::warning, stages)) {
      return std::nullopt;
    }
    agreement = agree_on_plan(request, peers, stages);
  }
  if (agreement.is_first_host) {
    announce(agreement, peers, stages);
  }
  if (!peers.are_inferred() && !peers.are_whole_job()) {
    static_cast<void>(attempt([&] { peers.broadcast(true); }));  // until the leader has spoken
    peers = Peers();
    agreement = on_its_own(request, std::move(agreement.decision));
  }
  const Applied applied = commit(request, agreement.decision, stages);
  const bool stop = report(request, agreement, applied, peers, stages) || agreement.decision.stop;
  if (!peers.are_inferred()) {
    disconnection = peers.leave();
  }
  if (stop || conclude(request, texts_of(disconnection.warnings), Message::warning, stages)) {
    return std::nullopt;
  }
  Binding binding{map_for(request, agreement.decision, applied), applied.actual.env};
  binding.variables.merge(disconnection.variables);
  return binding;
}

JobMap map_of_one(const Request& request, MapEntry entry) {
  const Launch& launch = request.process.launch;
  entry.rank = launch.rank;
  entry.local_rank = launch.local_rank;
  entry.host = request.host;
  const std::size_t least_size = std::max(number(launch.rank) + 1, launch.local_size);
  return {launch.rank, launch.size.value_or(least_size), {std::move(entry)}};
}

}  // namespace rankbind
