#include <algorithm>

#include "bindings/binder/job_review.hpp"
#include "bindings/binder/messages.hpp"
#include "bindings/binder/steps.hpp"
#include "pmix/exchange.hpp"
#include "runtime/planner/resources.hpp"
#include "runtime/report/text_reports.hpp"
#include "runtime/support/deadline.hpp"

namespace rankbind {
namespace {

// Up to this size every rank reads the whole map, to hand it to the program. In a larger job it
// would no longer fit in the environment, and a program that wants it gathers it over MPI.
constexpr std::size_t most_ranks_for_whole_map = 256;

// PMIx is given the timeout too, and is allowed this much longer to act on it.
constexpr std::chrono::seconds grace(2);

// The connection, with a limit on every wait.
class Connection {
 public:
  explicit Connection(std::chrono::milliseconds timeout) : timeout_(timeout) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() {
    if (board_) {
      static_cast<void>(attempt([&] {
        with_deadline(answered_ ? timeout_ + grace : grace, [board = board_] {
          board->close();
          return true;
        });
      }));
    }
  }

  void open(const std::function<std::shared_ptr<Board>()>& connect) {
    board_ = in_time<ExchangeError>("the launcher", connect);
  }

  // `task` must own all that it uses, since it is abandoned if it is late.
  template <typename Task>
  auto run(Task task) {
    return in_time<OutOfStep>("some ranks",
                              [board = board_, task = std::move(task)] { return task(*board); });
  }

 private:
  template <typename Failure, typename Task>
  std::invoke_result_t<Task> in_time(std::string_view awaited, Task task) {
    auto result = with_deadline(timeout_ + grace, std::move(task));
    answered_ &= result.has_value();
    if (!result) {
      throw Failure(fmt::format("{} did not answer within {:g} s", awaited,
                                static_cast<double>(timeout_.count()) / 1000));
    }
    return std::move(*result);
  }

  std::chrono::milliseconds timeout_;
  std::shared_ptr<Board> board_;
  bool answered_ = true;
};

// Of the options that shape the plan. Between hosts, those that name hardware may differ.
std::size_t hash_options(const Options& options, Board::Reach reach) {
  std::string text = std::to_string(number(options.policy.gpu_visibility));
  for (const auto& [name, value] : options.given) {
    const auto is_one_of = [&option = name](std::initializer_list<std::string_view> names) {
      return std::ranges::count(names, option) > 0;
    };
    if (!is_one_of({"config", "report", "json", "timeout", "scope", "strict"}) &&
        (reach == Board::Reach::node || !is_one_of({"machine", "nics"}))) {
      text += fmt::format("\n{}={}", name, value);
    }
  }
  return std::hash<std::string>{}(text);
}

struct FirstRound {
  std::vector<Rank> local_ranks;
  NodeRecords records;
};

FirstRound first_round(const Request& request, Connection& connection) {
  const Launch& launch = request.process.launch;
  RankRecord own = observe_rank(request.process);
  own.options_hash = hash_options(request.options, Board::Reach::node);
  std::vector<Rank> ranks = connection.run([](Board& board) { return board.local_ranks(); });
  if (ranks.size() != launch.local_size || ranks[launch.local_rank] != launch.rank) {
    throw ExchangeError("PMIx and the launcher's variables disagree on this node's ranks");
  }
  const auto machine = launch.local_rank == 0 ? std::optional(discover(request)) : std::nullopt;
  return {ranks, connection.run([ranks, own, machine](Board& board) {
            return exchange_in_node(board, ranks, own, machine);
          })};
}

// This node's plan, which is empty after a fault, and its news.
std::pair<NodePlan, HostNews> plan_own_node(const Request& request, const FirstRound& round) {
  const auto& [found, records] = round.records;
  NodePlan plan;
  HostNews news{.name = host_name(),
                .switch_address = switch_address(request.process.environment),
                .ranks = round.local_ranks,
                .warnings = request.warnings,
                .options_hash = hash_options(request.options, Board::Reach::job)};
  const auto other =
      std::ranges::find_if(records, [first = records.data()](const RankRecord& record) {
        return record.options_hash != first->options_hash;
      });
  std::optional<Fault> fault = found.fault;
  if (!fault && other != records.end()) {
    fault = Fault{fmt::format("ranks {} and {} share a host but were given different options",
                              number(round.local_ranks.front()),
                              number(round.local_ranks[other - records.begin()]))};
  } else if (!fault) {
    fault = attempt([&, &machine = *found.machine, &all = records] {
      const NodeJob job = job_from_records(machine, all, request.process.launch);
      plan = plan_for(request, machine, job);
      news.nvlink_domain = machine.nvlink_domain;
      news.nic_count = usable_nic_count(machine, request.options.policy);
    });
  }
  if (fault && fault->is_bad_input) {
    news.bad_input = fault->message;
  } else if (fault) {
    news.warnings.push_back(left_unbound(*fault));
  }
  news.warnings.insert(news.warnings.end(), plan.warnings.begin(), plan.warnings.end());
  plan.warnings.clear();
  return {std::move(plan), std::move(news)};
}

// What this rank needs to know of the other hosts.
struct Interest {
  std::size_t job_size = 0;
  bool news = false;
  bool plans = false;
  bool actual_placements = false;
};

struct JobView {
  std::vector<HostNews> hosts;
  std::vector<std::optional<NodePlan>> plans;  // by host; or none at all
};

JobView read_job(Board& board, const Interest& interest) {
  JobView view{.hosts =
                   interest.news ? read_news(board, interest.job_size) : std::vector<HostNews>{}};
  for (const HostNews& host : view.hosts) {
    if (interest.actual_placements) {
      NodePlan& actual = view.plans.emplace_back().emplace();
      for (const Rank rank : host.ranks) {
        actual.placements.push_back(read_actual_placement(board, rank));
      }
    } else if (interest.plans) {
      view.plans.push_back(read_node_plan(board, host));
    }
  }
  return view;
}

JobMap map_from(const JobView& view, const Launch& launch, MapEntry own) {
  JobMap map{launch.rank, *launch.size, {std::move(own)}};
  for (std::size_t host = 0; *launch.size <= most_ranks_for_whole_map && host < view.plans.size();
       ++host) {
    const HostNews& news = view.hosts[host];
    for (std::size_t local = 0; view.plans[host] && local < news.ranks.size(); ++local) {
      const Placement& placement = view.plans[host]->placements[local];
      if (news.ranks[local] != launch.rank && !placement.cpu_groups.empty()) {
        map.entries.push_back(
            {news.ranks[local], local, news.name, news.nvlink_domain, true, placement});
      }
    }
  }
  std::ranges::sort(map.entries, {}, &MapEntry::rank);
  return map;
}

Plan plan_from(JobView view, bool with_placements) {
  Plan plan{.warnings = review_job(view.hosts)};
  const auto quiet = std::make_shared<const NodePlan>();
  for (std::size_t host = 0; host < view.hosts.size(); ++host) {
    HostNews& news = view.hosts[host];
    NodePlan node = with_placements ? std::move(*view.plans[host]) : NodePlan{};
    node.warnings = std::move(news.warnings);
    plan.hosts.push_back(
        {.name = std::move(news.name),
         .nvlink_domain = std::move(news.nvlink_domain),
         .ranks = std::move(news.ranks),
         .node = node == *quiet ? quiet : std::make_shared<const NodePlan>(std::move(node))});
  }
  return plan;
}

// Every rank that knows of a reason to stop does so, and rank 0 gives it.
void conclude(const Request& request, JobView view, const HostNews& own) {
  const bool speaks = request.process.launch.rank == Rank{0};
  const bool reports = speaks && request.options.report;
  const auto failed = std::ranges::find_if(
      view.hosts, [](const HostNews& host) { return host.bad_input.has_value(); });
  if (!speaks && (own.bad_input || failed != view.hosts.end())) {
    throw StoppedByPeer();
  }
  if (failed != view.hosts.end()) {
    throw InputError("{}{}", view.hosts.size() > 1 ? failed->name + ": " : "", *failed->bad_input);
  }
  const Plan plan = plan_from(std::move(view), reports);
  const std::vector<std::string> warnings = warning_texts(plan);
  if (!speaks && request.options.strict && !warnings.empty()) {
    throw StoppedByPeer();
  }
  deliver_warnings(warnings, request.options.strict, speaks);
  if (reports) {
    write_report(plan, *request.options.report, request.options);
  }
}

// Runs part of the exchange. If that fails in a way that the job can survive, it warns and is
// false.
bool try_exchange(const Request& request, const std::function<void()>& part) {
  try {
    part();
    return true;
  } catch (const OutOfStep& error) {
    throw OutOfStep(
        fmt::format("{}, and going on could hang MPI_Init; start every rank through rankbind, "
                    "raise --timeout, or use --scope node",
                    error.what()));
  } catch (const std::exception& error) {
    const std::string message =
        to_string(Warning{fmt::format("{}, so each node goes on alone", error.what()),
                          "use --scope node to do without the exchange"});
    deliver_warnings({message}, request.options.strict, false);
    say_once(request.process, "warning", message);
    return false;
  }
}

}  // namespace

Binding bind_together(const Request& request,
                      const std::function<std::shared_ptr<Board>()>& connect) {
  const Launch& launch = request.process.launch;
  const Options& options = request.options;
  Connection connection(options.timeout);
  FirstRound round;
  if (!try_exchange(request, [&] {
        connection.open(connect);
        round = first_round(request, connection);
      })) {
    return bind_alone(request);
  }

  auto [plan, news] = plan_own_node(request, round);
  const bool bound = !plan.placements.empty();
  const Applied applied =
      apply_for(request, bound ? std::optional(plan.placements[launch.local_rank]) : std::nullopt);
  news.warnings.insert(news.warnings.end(), applied.node_warnings.begin(),
                       applied.node_warnings.end());

  const bool is_first = launch.rank == Rank{0};
  const bool whole_map = *launch.size <= most_ranks_for_whole_map;
  const Interest interest{*launch.size, whole_map || is_first || options.strict, whole_map,
                          is_first && options.report};
  const Outcome outcome{launch.local_rank == 0 ? std::optional(news) : std::nullopt,
                        launch.local_rank == 0 && whole_map ? std::optional(plan) : std::nullopt,
                        options.report ? std::optional(applied.actual) : std::nullopt};
  JobView view;
  const bool shared = try_exchange(request, [&] {
    view = connection.run([outcome, interest](Board& board) {
      share_outcome(board, outcome);
      return read_job(board, interest);
    });
  });
  Binding binding{map_from(view, launch,
                           {launch.rank, launch.local_rank, news.name, news.nvlink_domain, bound,
                            applied.actual}),
                  applied.actual.env};
  if (shared) {
    conclude(request, std::move(view), news);
  } else if (news.bad_input) {
    throw InputError("{}", *news.bad_input);
  } else {
    deliver_warnings(texts_of(news.warnings), options.strict, launch.local_rank == 0);
  }
  deliver_warnings(texts_of(applied.own_warnings), options.strict, true);
  return binding;
}

}  // namespace rankbind
