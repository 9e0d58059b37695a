// Collective steps that fail on every rank or on none, so that no rank is left waiting.
#pragma once

#include <rankbind_mpi.h>

#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "bindings/c/guard.hpp"

namespace rankbind {

using MapHandle = std::unique_ptr<rankbind_map, decltype(&rankbind_close)>;

// Between MPI_Init and MPI_Finalize.
bool mpi_is_running();

// Each throws ApiError.
void check_mpi(int code, const char* call);
void check_status(rankbind_status status);

enum class Receivers { all, first };

class Communicator {
 public:
  // Refuses one that no collective could use.
  explicit Communicator(MPI_Comm comm);

  [[nodiscard]] MPI_Comm get() const { return comm_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  // Runs `step` here. If it fails on any rank, all throw the lowest such rank's error.
  void together(const std::function<void()>& step) const;

  // The same for a step that only rank 0 runs.
  void together_on_first(const std::function<void()>& step) const;

  // Every rank's text, by rank; none on a rank that is not among the receivers.
  [[nodiscard]] std::vector<std::string> gather_texts(const std::string& own,
                                                      Receivers receivers) const;

  // As rankbind_pack gives it.
  [[nodiscard]] std::string pack_own_entry() const;

  [[nodiscard]] MapHandle gather_map() const;

 private:
  MPI_Comm comm_;
  int rank_ = 0;
  int size_ = 0;
};

// How each public call begins. Its result is `none` from here on, whatever fails.
template <typename Result>
Communicator begin_call(MPI_Comm comm, Result* result, const char* name,
                        std::type_identity_t<Result> none) {
  if (result != nullptr) {
    *result = none;
  }
  const Communicator ranks(comm);
  ranks.together([&] { required(result, name); });
  return ranks;
}

}  // namespace rankbind
