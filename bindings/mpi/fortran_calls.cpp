// The same calls for Fortran's integer handles. They come as int, whatever size MPI_Fint has.
#include "bindings/mpi/collectives.hpp"

namespace {

// Handles cannot be converted before MPI_Init. A null one then gets the usual refusal.
MPI_Comm from_fortran(int comm) {
  return rankbind::mpi_is_running() ? MPI_Comm_f2c(comm) : MPI_COMM_NULL;
}

template <typename Make>
rankbind_status make_communicator(int* result, Make make) {
  MPI_Comm made = MPI_COMM_NULL;
  const rankbind_status status = make(&made);
  if (status == RANKBIND_OK) {
    *result = static_cast<int>(MPI_Comm_c2f(made));
  }
  return status;
}

}  // namespace

extern "C" rankbind_status rankbind_mpi_gather_f(int comm, rankbind_map** map) {
  return rankbind_mpi_gather(from_fortran(comm), map);
}

extern "C" rankbind_status rankbind_mpi_split_f(int comm, rankbind_level level, int* part) {
  return make_communicator(
      part, [&](MPI_Comm* made) { return rankbind_mpi_split(from_fortran(comm), level, made); });
}

extern "C" rankbind_status rankbind_mpi_cart_create_f(int comm, int ndims, const int* dims,
                                                      const int* periods, const int* weights,
                                                      rankbind_depth depth, int* cart) {
  return make_communicator(cart, [&](MPI_Comm* made) {
    return rankbind_mpi_cart_create(from_fortran(comm), ndims, dims, periods, weights, depth, made);
  });
}

extern "C" rankbind_status rankbind_mpi_reorder_f(int comm, int count, const int* peers,
                                                  const int64_t* amounts, rankbind_depth depth,
                                                  int* ordered) {
  return make_communicator(ordered, [&](MPI_Comm* made) {
    return rankbind_mpi_reorder(from_fortran(comm), count, peers, amounts, depth, made);
  });
}
