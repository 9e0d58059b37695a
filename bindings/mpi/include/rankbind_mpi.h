/* rankbind's MPI helpers. Every call is collective over `comm`, which must be an intracommunicator.
 * If one rank fails, all do, and rankbind_last_error tells why. */
#ifndef RANKBIND_MPI_H
#define RANKBIND_MPI_H

#include <mpi.h>
#include <rankbind.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A map of every process in `comm`, by its rank there. The caller closes it. */
rankbind_status rankbind_mpi_gather(MPI_Comm comm, rankbind_map** map);

/* The ranks of `comm` that share a thing with this one, in the same order; MPI_COMM_NULL for a rank
 * that has no such thing. The caller frees it. */
rankbind_status rankbind_mpi_split(MPI_Comm comm, rankbind_level level, MPI_Comm* part);

#ifdef __cplusplus
}
#endif

#endif
