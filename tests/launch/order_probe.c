/* Reports, as one line of JSON a rank, its place in each communicator that rankbind orders. The
 * arguments are the two extents of a grid. */
#include <rankbind_mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void check(rankbind_status status) {
  if (status != RANKBIND_OK) {
    fprintf(stderr, "%s\n", rankbind_last_error());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
}

static void print_rank_and_free(const char* key, MPI_Comm comm) {
  int rank = -1;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_free(&comm);
  printf("\"%s\": %d, ", key, rank);
}

int main(int argc, char** argv) {
  static char line[1 << 12];
  setvbuf(stdout, line, _IOFBF, sizeof line);
  MPI_Init(&argc, &argv);
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Comm made = MPI_COMM_NULL;
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &size);
  const int dims[] = {(int)strtol(argv[1], NULL, 10), (int)strtol(argv[2], NULL, 10)};
  const int periods[] = {0, 0};
  const int weights[] = {10, 1};
  const int peers[] = {(rank + (size / 2)) % size, MPI_PROC_NULL};
  const int64_t amounts[] = {INT64_C(1) << 40, 7};
  const rankbind_depth hosts = RANKBIND_ORDER_HOSTS;

  /* One rank's mistake must fail the call everywhere, and hang nowhere. */
  const int odd = rank == 1;
  const int too_many[] = {size, 2};
  const int64_t too_much[] = {INT64_MAX};
  printf("{\"refusals\": [");
  printf("%d, ", rankbind_mpi_cart_create(world, 2, too_many, periods, NULL, hosts, &made));
  printf("%d, ",
         rankbind_mpi_cart_create(world, 2, dims, periods, odd ? weights : NULL, hosts, &made));
  printf("%d, ",
         rankbind_mpi_cart_create(world, 2, odd ? NULL : dims, periods, NULL, hosts, &made));
  printf("%d, ", rankbind_mpi_reorder(world, 1, odd ? &size : peers, NULL, hosts, &made));
  printf("%d, ", rankbind_mpi_reorder(world, 1, peers, too_much, hosts, &made));
  printf("%d], ",
         rankbind_mpi_reorder(world, 1, peers, NULL, odd ? RANKBIND_ORDER_GPUS : hosts, &made));

  int topology = MPI_UNDEFINED;
  check(rankbind_mpi_cart_create(world, 2, dims, periods, NULL, hosts, &made));
  MPI_Topo_test(made, &topology);
  print_rank_and_free("cart", made);
  check(rankbind_mpi_cart_create(world, 2, dims, periods, weights, hosts, &made));
  print_rank_and_free("weighted", made);
  check(rankbind_mpi_reorder(world, 2, peers, amounts, hosts, &made));
  print_rank_and_free("paired", made);
  check(rankbind_mpi_reorder(world, 2, peers, amounts, RANKBIND_ORDER_GPUS, &made));
  print_rank_and_free("paired_on_gpus", made);

  char host[256] = "";
  gethostname(host, sizeof host - 1);
  printf("\"is_cartesian\": %d, \"host\": \"%s\", \"rank\": %d}\n", topology == MPI_CART, host,
         rank);
  fflush(stdout);
  MPI_Finalize();
  return 0;
}
