#include "pmix/pmix_board.hpp"

#include <fmt/format.h>
#include <pmix.h>

#include <algorithm>
#include <array>

#include "pmix/leaving.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

void check(pmix_status_t status, std::string_view action) {
  if (status != PMIX_SUCCESS) {
    throw ExchangeError(fmt::format("PMIx cannot {} ({})", action, PMIx_Error_string(status)));
  }
}

// Flags and numbers own no memory, so these need no destructor.
pmix_info_t named_info(std::string_view key, pmix_data_type_t type) {
  pmix_info_t info{};
  key.copy(info.key, PMIX_MAX_KEYLEN);
  info.value.type = type;
  return info;
}

pmix_info_t flag_info(std::string_view key) {
  pmix_info_t info = named_info(key, PMIX_BOOL);
  info.value.data.flag = true;
  return info;
}

struct ReleaseValue {
  void operator()(pmix_value_t* value) const { PMIX_VALUE_RELEASE(value); }
};

using Value = std::unique_ptr<pmix_value_t, ReleaseValue>;

class PmixBoard final : public Board {
 public:
  PmixBoard(std::chrono::milliseconds timeout, std::optional<int> server)
      : timeout_seconds_(
            static_cast<int>(std::chrono::ceil<std::chrono::seconds>(timeout).count())),
        server_(server) {
    check(PMIx_Init(&self_, nullptr, 0), "connect to the launcher");
    presence_.emplace(self_.nspace, Rank{self_.rank});
  }

  std::vector<Rank> local_ranks() override {
    const std::string peers = get_text(PMIX_RANK_WILDCARD, PMIX_LOCAL_PEERS).value_or("");
    std::vector<Rank> ranks;
    for (const std::string_view peer : split(peers, ",")) {
      ranks.push_back(Rank{parse_integer<unsigned>(peer).value_or(0)});
    }
    std::ranges::sort(ranks);
    // Open MPI 4's hash store gives another node's list unless mpirun's own host has rank 0 and the
    // hosts follow in the order of their daemons.
    peers_ = std::ranges::binary_search(ranks, Rank{self_.rank}) ? ranks : ranks_with_own_node_id();
    return peers_;
  }

  void post(const char* key, const std::string& record, Reach reach) override {
    // As bytes, because PMIx would compress a long string into a type of its own.
    std::string bytes = record;
    pmix_value_t value{};
    value.type = PMIX_BYTE_OBJECT;
    value.data.bo = {bytes.data(), bytes.size()};
    check(PMIx_Put(reach == Reach::node ? PMIX_LOCAL : PMIX_GLOBAL, key, &value), "post a record");
  }

  void synchronise() override {
    check(PMIx_Commit(), "send this rank's records");
    const std::array directives{flag_info(PMIX_COLLECT_DATA), timeout_info()};
    const pmix_status_t status = PMIx_Fence(nullptr, 0, directives.data(), directives.size());
    if (status == PMIX_ERR_TIMEOUT) {
      throw OutOfStep(
          fmt::format("some ranks did not join the exchange within {} s", timeout_seconds_));
    }
    check(status, "reach the other ranks");
  }

  std::optional<std::string> read(Rank rank, const char* key) override {
    return get_text(static_cast<pmix_rank_t>(rank), key);
  }

  void close() override {
    presence_->leave([] { PMIx_Finalize(nullptr, 0); }, server_, peers_);
  }

 private:
  [[nodiscard]] pmix_info_t timeout_info() const {
    pmix_info_t info = named_info(PMIX_TIMEOUT, PMIX_INT);
    info.value.data.integer = timeout_seconds_;
    return info;
  }

  Value get(pmix_rank_t rank, const char* key, const pmix_info_t& directive) {
    pmix_proc_t owner = self_;
    owner.rank = rank;
    pmix_value_t* found = nullptr;
    const pmix_status_t status = PMIx_Get(&owner, key, &directive, 1, &found);
    Value value(found);
    return status == PMIX_SUCCESS ? std::move(value) : nullptr;
  }

  // From what this process already holds, without asking the server.
  std::optional<std::uint32_t> get_number(pmix_rank_t rank, const char* key) {
    const Value value = get(rank, key, flag_info(PMIX_OPTIONAL));
    return value && value->type == PMIX_UINT32 ? std::optional(value->data.uint32) : std::nullopt;
  }

  std::vector<Rank> ranks_with_own_node_id() {
    const auto own = get_number(self_.rank, PMIX_NODEID);
    const std::uint32_t size = get_number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE).value_or(0);
    std::vector<Rank> ranks;
    for (pmix_rank_t rank = 0; own && rank < size; ++rank) {
      if (get_number(rank, PMIX_NODEID) == own) {
        ranks.push_back(Rank{rank});
      }
    }
    return ranks;
  }

  std::optional<std::string> get_text(pmix_rank_t rank, const char* key) {
    // This node's records are here by now, if they exist. Others may not be: a PMIx 5 server
    // fetches them for a PMIx 4 client only on demand, even after a collecting fence.
    const bool local = std::ranges::binary_search(peers_, Rank{rank});
    const Value value = get(rank, key, local ? flag_info(PMIX_IMMEDIATE) : timeout_info());
    if (!value) {
      return std::nullopt;
    }
    if (value->type == PMIX_STRING && value->data.string != nullptr) {
      return value->data.string;
    }
    if (value->type == PMIX_BYTE_OBJECT && value->data.bo.bytes != nullptr) {
      return std::string(value->data.bo.bytes, value->data.bo.size);
    }
    return std::nullopt;
  }

  pmix_proc_t self_{};
  int timeout_seconds_;
  std::optional<int> server_;
  std::vector<Rank> peers_;
  std::optional<Presence> presence_;
};

}  // namespace

bool has_pmix_server(const Environment& environment) {
  return environment.contains("PMIX_NAMESPACE") && environment.contains("PMIX_RANK");
}

EnvironmentChanges changes_for_second_client(const Environment& environment) {
  const std::string offered = lookup(environment, "PMIX_GDS_MODULE").value_or("");
  const bool shared_store = std::ranges::any_of(split(offered, ","), [](std::string_view store) {
    return store == "ds12" || store == "ds21";
  });
  return shared_store ? EnvironmentChanges{{"PMIX_MCA_gds", "hash"}} : EnvironmentChanges{};
}

std::shared_ptr<Board> connect_to_pmix(std::chrono::milliseconds timeout,
                                       std::optional<int> server) {
  return std::make_shared<PmixBoard>(timeout, server);
}

}  // namespace rankbind
