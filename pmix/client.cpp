#include "pmix/client.hpp"

#include <dlfcn.h>
#include <pmix.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "pmix/leaving.hpp"
#include "runtime/support/deadline.hpp"
#include "runtime/support/text.hpp"

namespace rankbind {
namespace {

constexpr const char* library_name = "libpmix.so.2";

// For leaving a server that has stopped answering.
constexpr std::chrono::seconds grace(2);

template <typename Function>
Function* pmix_function(const char* name) {
  static void* const library = dlopen(library_name, RTLD_LAZY | RTLD_GLOBAL);
  void* const symbol = library != nullptr ? dlsym(library, name) : nullptr;
  if (symbol == nullptr) {
    throw ExchangeError(fmt::format("cannot load {} from {}", name, library_name));
  }
  return reinterpret_cast<Function*>(symbol);
}

#define PMIX_CALL(name) pmix_function<decltype(name)>(#name)

void check(pmix_status_t status, std::string_view action) {
  if (status != PMIX_SUCCESS) {
    throw ExchangeError(
        fmt::format("PMIx cannot {} ({})", action, PMIX_CALL(PMIx_Error_string)(status)));
  }
}

pmix_info_t flag_info(std::string_view key) {
  pmix_info_t info{};
  key.copy(info.key, PMIX_MAX_KEYLEN);
  info.value.type = PMIX_BOOL;
  info.value.data.flag = true;
  return info;
}

// The values that are read here are numbers, strings or bytes.
struct FreeValue {
  void operator()(pmix_value_t* value) const {
    if (value->type == PMIX_BYTE_OBJECT || value->type == PMIX_STRING) {
      std::free(value->type == PMIX_STRING ? value->data.string : value->data.bo.bytes);
    }
    std::free(value);
  }
};

using Value = std::unique_ptr<pmix_value_t, FreeValue>;

// Null if there is no such value. Without `may_ask`, only what this process holds is looked at.
Value find(const pmix_proc_t& owner, const char* key, pmix_data_type_t type, bool may_ask = false) {
  static const auto get_value = PMIX_CALL(PMIx_Get);
  const pmix_info_t held = flag_info(PMIX_OPTIONAL);
  pmix_value_t* found = nullptr;
  const pmix_status_t status = get_value(&owner, key, &held, may_ask ? 0 : 1, &found);
  Value value(found);
  return status == PMIX_SUCCESS && value && value->type == type ? std::move(value) : nullptr;
}

Value get(const pmix_proc_t& owner, const char* key, pmix_data_type_t type, bool may_ask = false) {
  Value value = find(owner, key, type, may_ask);
  check(value ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND, fmt::format("read {}", key));
  return value;
}

// Slurm 22.05 gives the local ranks only of this node, but there they ascend with the rank.
std::vector<pmix_proc_t> find_leaders(pmix_proc_t rank) {
  rank.rank = PMIX_RANK_WILDCARD;
  const std::uint32_t size = get(rank, PMIX_JOB_SIZE, PMIX_UINT32)->data.uint32;
  std::vector<pmix_proc_t> leaders;
  std::set<std::string> nodes;
  for (rank.rank = 0; rank.rank < size; ++rank.rank) {
    const Value local = find(rank, PMIX_LOCAL_RANK, PMIX_UINT16);
    if (local ? local->data.uint16 == 0
              : nodes.insert(get(rank, PMIX_HOSTNAME, PMIX_STRING)->data.string).second) {
      leaders.push_back(rank);
    }
  }
  return leaders;
}

// With no members named, every rank of the job must come.
void fence(const std::vector<pmix_proc_t>& members, bool collects) {
  const pmix_info_t collect = flag_info(PMIX_COLLECT_DATA);
  check(PMIX_CALL(PMIx_Fence)(members.empty() ? nullptr : members.data(), members.size(),
                              collects ? &collect : nullptr, collects ? 1 : 0),
        "reach the other hosts");
}

void put_record(const std::string& key, std::string record) {
  // As bytes, because PMIx 4 would compress a long string into a type of its own.
  pmix_value_t value{};
  value.type = PMIX_BYTE_OBJECT;
  value.data.bo = {record.data(), record.size()};
  check(PMIX_CALL(PMIx_Put)(PMIX_GLOBAL, key.c_str(), &value), "put a record");
  check(PMIX_CALL(PMIx_Commit)(), "send a record");
}

std::vector<std::string> read_records(const std::vector<pmix_proc_t>& members,
                                      const std::vector<pmix_proc_t>& owners,
                                      const std::string& key) {
  fence(members, true);
  std::vector<std::string> records;
  for (const pmix_proc_t& owner : owners) {
    const Value found = get(owner, key.c_str(), PMIX_BYTE_OBJECT, /*may_ask=*/true);
    records.emplace_back(found->data.bo.bytes, found->data.bo.size);
  }
  // PMIx 5 fetches a record from its host only on demand, and waits for ever if the owner has left.
  fence(members, false);
  return records;
}

// rankbind keeps the time itself: PMIX_TIMEOUT is left to the server, which may ignore it or be the
// very thing that has stopped.
class PmixConnection final : public HostConnection {
 public:
  PmixConnection(std::chrono::milliseconds timeout, std::optional<int> server,
                 bool leaders_fence_alone)
      : timeout_(timeout), server_(server), leaders_fence_alone_(leaders_fence_alone) {
    self_ = in_time("the launcher", [] {
      pmix_proc_t self{};
      check(PMIX_CALL(PMIx_Init)(&self, nullptr, 0), "connect to the launcher");
      return self;
    });
  }

  PmixConnection(const PmixConnection&) = delete;
  PmixConnection& operator=(const PmixConnection&) = delete;

  // Launchers fail a job in which a connected rank has not finalised.
  ~PmixConnection() override {
    if (!closed_) {
      static_cast<void>(attempt([&] { close(); }));
    }
  }

  std::vector<std::string> gather(const std::string& record, Readers readers) override {
    if (leaders_.empty()) {
      leaders_ = in_time("the launcher", [self = self_] { return find_leaders(self); });
    }
    const bool reads = readers == Readers::all || self_.rank == leaders_.at(0).rank;
    const std::vector<pmix_proc_t> none;
    try {
      return in_time("some hosts", [members = leaders_fence_alone_ ? leaders_ : none,
                                    owners = reads ? leaders_ : none,
                                    key = fmt::format("rankbind.{}", ++fences_), record] {
        put_record(key, record);
        return read_records(members, owners, key);
      });
    } catch (const ExchangeError& error) {
      if (leaders_fence_alone_) {
        throw;
      }
      throw JobFenceError(error.what());
    }
  }

  void accompany() override {
    if (!leaders_fence_alone_) {
      in_time("some hosts", [] { return read_records({}, {}, ""); });
    }
  }

  Disconnection close() override {
    closed_ = true;
    const auto leave = [server = server_] {
      return leave_pmix([] { PMIX_CALL(PMIx_Finalize)(nullptr, 0); }, server);
    };
    return with_deadline(timeout_ + grace, leave).value_or(Disconnection{});
  }

 private:
  template <typename Task>
  std::invoke_result_t<Task> in_time(std::string_view awaited, Task task) {
    auto result = with_deadline(timeout_, std::move(task));
    if (!result) {
      throw ExchangeError(fmt::format("{} did not answer within {:g} s", awaited,
                                      std::chrono::duration<double>(timeout_).count()));
    }
    return std::move(*result);
  }

  std::chrono::milliseconds timeout_;
  std::optional<int> server_;
  bool leaders_fence_alone_;
  pmix_proc_t self_{};
  std::vector<pmix_proc_t> leaders_;
  std::size_t fences_ = 0;
  bool closed_ = false;
};

}  // namespace

// PMIx 5 dropped the ds12 and ds21 stores. Once such a client has connected to a PMIx 4 server
// that offers them, a PMIx 4 client under the same rank fails in MPI_Init.
void check_program_can_reconnect(const Environment& environment) {
  const std::string_view text = PMIX_CALL(PMIx_Get_version)();
  const std::size_t start = std::min(text.find_first_of("0123456789"), text.size());
  const int major = parse_integer<int>(text.substr(start, text.find('.') - start)).value_or(0);
  if (major >= 5 &&
      mentions_any(lookup(environment, "PMIX_GDS_MODULE").value_or(""), "ds12 ds21")) {
    throw ExchangeError(
        fmt::format("rankbind's PMIx {} cannot connect a rank to this launcher's older PMIx "
                    "without breaking MPI_Init",
                    major));
  }
}

std::unique_ptr<HostConnection> connect_to_pmix(std::chrono::milliseconds timeout,
                                                std::optional<int> server,
                                                bool leaders_fence_alone) {
  return std::make_unique<PmixConnection>(timeout, server, leaders_fence_alone);
}

}  // namespace rankbind
