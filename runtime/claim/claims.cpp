#include "runtime/claim/claims.hpp"

#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "runtime/claim/claim_files.hpp"
#include "runtime/claim/free_shares.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

// For the first job in the queue, which any claim's ending may let in.
class ReleaseWatch {
 public:
  explicit ReleaseWatch(const std::filesystem::path& folder) : events_(inotify_init1(IN_CLOEXEC)) {
    works_ = inotify_add_watch(events_.get(), folder.c_str(), IN_CLOSE_WRITE) >= 0;
  }

  // The kernel reports a file's closing just before it lets the lock go, so after an event there is
  // one more look. A user has only so many watches, and without one this must look more often.
  void wait() {
    pollfd events{events_.get(), POLLIN, 0};
    had_event_ = poll(&events, 1, had_event_ ? 2 : works_ ? 1000 : 40) > 0;
    std::array<char, 4096> ignored{};
    had_event_ = had_event_ && read(events_.get(), ignored.data(), ignored.size()) > 0;
  }

 private:
  FileDescriptor events_;
  bool works_ = false;
  bool had_event_ = true;  // one may have come before the watch began
};

[[noreturn]] void refuse_claim(const std::vector<Claim>& claims) {
  constexpr std::size_t most_named = 16;
  std::vector<std::string> holders;
  for (std::size_t i = 0; i < std::min(claims.size(), most_named); ++i) {
    const Claim& claim = claims[i];
    holders.push_back(fmt::format("{} (pid {}) {}", claim.command, claim.pid,
                                  claim.is_waiting     ? "is waiting"
                                  : claim.gpus.empty() ? "holds CPUs " + claim.cpus.to_list()
                                                       : "holds GPU " + join(claim.gpus)));
  }
  throw InputError("too few GPUs and cores are free: {}{}; queue for them with --claim=wait",
                   join(holders, ", "), claims.size() > most_named ? ", and more" : "");
}

class Claimant {
 public:
  Claimant(const Machine& machine, const ClaimRequest& request, const Policy& policy)
      : machine_(machine), request_(request), policy_(policy) {}

  // Gives the claim, now held. Otherwise this job is in the queue, and `ahead` watches the job
  // before it, if there is one.
  std::optional<Claim> try_once(LockedFolder& folder, std::optional<FileDescriptor>& ahead) {
    const std::vector<Claim> claims = folder.live_claims();
    std::vector<Claim> held;
    std::optional<Claim> before;
    std::optional<Claim> own_ticket;
    for (const Claim& claim : claims) {
      const bool is_own = (!claim.job.empty() && claim.job == request_.job) ||
                          (queue_file_ && claim.ticket == ticket_);
      if (is_own && !claim.is_waiting) {
        return keep(folder, claim);
      }
      if (is_own) {
        own_ticket = claim;
      } else if (!claim.is_waiting) {
        held.push_back(claim);
      } else if (!own_ticket) {
        before = claim;
      }
    }
    if (auto found =
            before ? std::nullopt : find_free_shares(machine_, request_.ranks, policy_, held)) {
      shares_cores_ = std::ranges::any_of(
          held, [&](const Claim& other) { return other.cpus.intersects(found->cpus); });
      return keep(folder, added(folder, std::move(*found)));
    }
    if (!queue_file_) {
      enter_queue(folder, claims, own_ticket);
    }
    if (before) {
      ahead.emplace(folder.watch(*before));
    }
    return std::nullopt;
  }

  [[nodiscard]] bool shares_cores() const { return shares_cores_; }

 private:
  Claim added(LockedFolder& folder, Claim claim) const {
    claim.job = request_.job;
    claim.pid = getpid();
    claim.command = request_.command;
    folder.add(claim);
    return claim;
  }

  Claim keep(const LockedFolder& folder, const Claim& claim) {
    static_cast<void>(folder.hold(claim));  // for good
    queue_file_.reset();
    return claim;
  }

  // A job's ranks share one ticket. Otherwise one could hold the claim, and wait in MPI_Init for
  // another that is queued behind a job which needs those very GPUs.
  void enter_queue(LockedFolder& folder, const std::vector<Claim>& claims,
                   const std::optional<Claim>& own_ticket) {
    if (!find_free_shares(machine_, request_.ranks, policy_, {})) {
      throw InputError(
          "even with no other claim, the host has too few GPUs or cores for {}; start fewer, lower "
          "--gpus-per-rank or --cores-per-rank, or let ranks share with --ranks-per-gpu",
          count_of(request_.ranks.ranks.size(), "rank"));
    }
    if (!request_.waits) {
      refuse_claim(claims);
    }
    const Claim ticket = own_ticket ? *own_ticket : added(folder, {.is_waiting = true});
    ticket_ = ticket.ticket;
    queue_file_.emplace(folder.hold(ticket));
  }

  const Machine& machine_;
  const ClaimRequest& request_;
  const Policy& policy_;
  std::optional<FileDescriptor> queue_file_;
  std::size_t ticket_ = 0;
  bool shares_cores_ = false;
};

}  // namespace

std::vector<Claim> current_claims(const std::filesystem::path& folder) {
  return list_directory(folder).empty() ? std::vector<Claim>{} : LockedFolder(folder).live_claims();
}

Policy take_claim(const std::filesystem::path& folder, const Machine& machine,
                  const ClaimRequest& request, Policy policy, std::vector<Warning>& warnings) {
  Claimant claimant(machine, request, policy);
  for (std::optional<ReleaseWatch> watch;;) {
    std::optional<FileDescriptor> ahead;
    if (LockedFolder locked(folder); const auto claim = claimant.try_once(locked, ahead)) {
      if (claimant.shares_cores()) {
        warnings.push_back(
            {"the host has too few cores for each GPU to have its own, so this job "
             "shares some with another claim",
             "run fewer jobs at once"});
      }
      return narrowed_to(*claim, machine, std::move(policy));
    }
    if (ahead) {
      wait_for_release(*ahead);
    } else {
      (watch ? *watch : watch.emplace(folder)).wait();
    }
  }
}

}  // namespace rankbind
