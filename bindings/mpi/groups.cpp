#include "bindings/c/guard.hpp"
#include "bindings/mpi/collectives.hpp"

using namespace rankbind;

rankbind_status rankbind_mpi_gather(MPI_Comm comm, rankbind_map** map) {
  return guard([&] {
    const Communicator ranks = begin_call(comm, map, "map", nullptr);
    *map = ranks.gather_map().release();
  });
}

rankbind_status rankbind_mpi_split(MPI_Comm comm, rankbind_level level, MPI_Comm* part) {
  return guard([&] {
    const Communicator ranks = begin_call(comm, part, "part", MPI_COMM_NULL);
    const MapHandle map = ranks.gather_map();
    int group = -1;
    ranks.together(
        [&] { check_status(rankbind_get_group(map.get(), ranks.rank(), level, &group)); });
    check_mpi(MPI_Comm_split(comm, group < 0 ? MPI_UNDEFINED : group, ranks.rank(), part),
              "MPI_Comm_split");
  });
}
