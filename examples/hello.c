/* An ordinary MPI and OpenMP program, which knows nothing of rankbind. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for sched_getcpu */
#include <mpi.h>
#include <sched.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int support = 0;
  int rank = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &support);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  int threads = 0;
#pragma omp parallel reduction(+ : threads)
  threads += 1;

  int all_threads = 0;
  MPI_Allreduce(&threads, &all_threads, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("hello from rank %d on CPU %d, with %d of the job's %d threads\n", rank, sched_getcpu(),
         threads, all_threads);
  MPI_Finalize();
  return 0;
}
