#include "bindings/mpi/collectives.hpp"

#include <array>
#include <climits>
#include <cstdint>

namespace rankbind {

bool mpi_is_running() {
  int started = 0;
  int finished = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&finished);
  return started != 0 && finished == 0;
}

void check_mpi(int code, const char* call) {
  if (code != MPI_SUCCESS) {
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(code, text.data(), &length);
    throw ApiError(RANKBIND_ERROR_SYSTEM, fmt::format("{} failed: {}", call, text.data()));
  }
}

void check_status(rankbind_status status) {
  if (status != RANKBIND_OK) {
    throw ApiError(status, rankbind_last_error());
  }
}

Communicator::Communicator(MPI_Comm comm) : comm_(comm) {
  if (!mpi_is_running()) {
    throw ApiError(RANKBIND_ERROR_ARGUMENT,
                   "MPI is not running; call this between MPI_Init and MPI_Finalize");
  }
  int is_inter = 0;
  if (comm == MPI_COMM_NULL || MPI_Comm_test_inter(comm, &is_inter) != MPI_SUCCESS ||
      is_inter != 0) {
    throw ApiError(RANKBIND_ERROR_ARGUMENT, "`comm` is not an intracommunicator");
  }
  check_mpi(MPI_Comm_rank(comm, &rank_), "MPI_Comm_rank");
  check_mpi(MPI_Comm_size(comm, &size_), "MPI_Comm_size");
}

void Communicator::together(const std::function<void()>& step) const {
  struct Failure {
    rankbind_status status = RANKBIND_OK;
    std::array<char, 1024> message{};
  } failure{guard(step)};
  int failed_rank = failure.status == RANKBIND_OK ? size_ : rank_;
  check_mpi(MPI_Allreduce(MPI_IN_PLACE, &failed_rank, 1, MPI_INT, MPI_MIN, comm_), "MPI_Allreduce");
  if (failed_rank == size_) {
    return;
  }
  std::string_view(rankbind_last_error()).copy(failure.message.data(), failure.message.size() - 1);
  check_mpi(MPI_Bcast(&failure, sizeof failure, MPI_BYTE, failed_rank, comm_), "MPI_Bcast");
  throw ApiError(failure.status, fmt::format("rank {}: {}", failed_rank, failure.message.data()));
}

void Communicator::together_on_first(const std::function<void()>& step) const {
  together(rank_ == 0 ? step : [] {});
}

std::vector<std::string> Communicator::gather_texts(const std::string& own,
                                                    Receivers receivers) const {
  const int own_length = static_cast<int>(own.size());
  std::vector<int> lengths(size_);
  check_mpi(MPI_Allgather(&own_length, 1, MPI_INT, lengths.data(), 1, MPI_INT, comm_),
            "MPI_Allgather");
  std::vector<int> offsets;
  std::int64_t total = 0;
  for (const int length : lengths) {
    offsets.push_back(static_cast<int>(total));
    total += length;
  }
  if (total > INT_MAX) {
    throw ApiError(RANKBIND_ERROR_SYSTEM,
                   "the ranks' entries pass MPI's limit of 2 GiB; use a smaller communicator");
  }
  std::string all;
  const bool receives = receivers == Receivers::all || rank_ == 0;
  together([&] { all.resize(receives ? total : 0); });
  if (receivers == Receivers::all) {
    check_mpi(MPI_Allgatherv(own.data(), own_length, MPI_CHAR, all.data(), lengths.data(),
                             offsets.data(), MPI_CHAR, comm_),
              "MPI_Allgatherv");
  } else {
    check_mpi(MPI_Gatherv(own.data(), own_length, MPI_CHAR, all.data(), lengths.data(),
                          offsets.data(), MPI_CHAR, 0, comm_),
              "MPI_Gatherv");
  }
  if (!receives) {
    return {};
  }
  std::vector<std::string> texts;
  texts.reserve(size_);
  for (int rank = 0; rank < size_; ++rank) {
    texts.push_back(all.substr(offsets[rank], lengths[rank]));
  }
  return texts;
}

std::string Communicator::pack_own_entry() const {
  std::string own;
  together([&] {
    rankbind_map* opened = nullptr;
    check_status(rankbind_open(&opened));
    const MapHandle map(opened, rankbind_close);
    const char* text = nullptr;
    check_status(rankbind_pack(opened, &text));
    own = text;
  });
  return own;
}

MapHandle Communicator::gather_map() const {
  const std::vector<std::string> texts = gather_texts(pack_own_entry(), Receivers::all);
  MapHandle map(nullptr, rankbind_close);
  together([&] {
    std::vector<const char*> pointers;
    pointers.reserve(texts.size());
    for (const std::string& text : texts) {
      pointers.push_back(text.c_str());
    }
    rankbind_map* assembled = nullptr;
    check_status(rankbind_assemble(pointers.data(), size_, rank_, &assembled));
    map.reset(assembled);
  });
  return map;
}

}  // namespace rankbind
