/* An MPI and OpenMP program that reports how it was placed. */
#include <mpi.h>

#include "probe_report.h"

int main(int argc, char** argv) {
  probe_observe();
  int rank = 0;
  int sum = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  probe_print(rank, sum);
  MPI_Finalize();
  return 0;
}
