// The same calls for Fortran's integer handles.
#include <rankbind_mpi.h>

namespace {

// Handles cannot be converted before MPI_Init. A null one then gets the usual refusal.
MPI_Comm from_fortran(MPI_Fint comm) {
  int started = 0;
  int finished = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&finished);
  return started != 0 && finished == 0 ? MPI_Comm_f2c(comm) : MPI_COMM_NULL;
}

template <typename Make>
rankbind_status make_communicator(MPI_Fint* result, Make make) {
  MPI_Comm made = MPI_COMM_NULL;
  const rankbind_status status = make(&made);
  if (status == RANKBIND_OK) {
    *result = MPI_Comm_c2f(made);
  }
  return status;
}

}  // namespace

extern "C" rankbind_status rankbind_mpi_gather_f(MPI_Fint comm, rankbind_map** map) {
  return rankbind_mpi_gather(from_fortran(comm), map);
}

extern "C" rankbind_status rankbind_mpi_split_f(MPI_Fint comm, rankbind_level level,
                                                MPI_Fint* part) {
  return make_communicator(
      part, [&](MPI_Comm* made) { return rankbind_mpi_split(from_fortran(comm), level, made); });
}

extern "C" rankbind_status rankbind_mpi_cart_create_f(MPI_Fint comm, int ndims, const int* dims,
                                                      const int* periods, const int* weights,
                                                      rankbind_depth depth, MPI_Fint* cart) {
  return make_communicator(cart, [&](MPI_Comm* made) {
    return rankbind_mpi_cart_create(from_fortran(comm), ndims, dims, periods, weights, depth, made);
  });
}

extern "C" rankbind_status rankbind_mpi_reorder_f(MPI_Fint comm, int count, const int* peers,
                                                  const int64_t* amounts, rankbind_depth depth,
                                                  MPI_Fint* ordered) {
  return make_communicator(ordered, [&](MPI_Comm* made) {
    return rankbind_mpi_reorder(from_fortran(comm), count, peers, amounts, depth, made);
  });
}
