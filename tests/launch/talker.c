/* Sends much to the rank half the job away and little to the next, for Open MPI to record. */
#include <mpi.h>

static void pass_on(int rank, int size, int step, int bytes) {
  static char buffer[1 << 16];
  MPI_Sendrecv_replace(buffer, bytes, MPI_BYTE, (rank + step) % size, 0,
                       (rank + size - step) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  pass_on(rank, size, size / 2, 1 << 16);
  pass_on(rank, size, 1, 1 << 10);
  MPI_Finalize();
  return 0;
}
