/* Reports, as one line of JSON a rank, what the library and its MPI helpers say. */
#include <rankbind_mpi.h>
#include <stdio.h>

static void check(rankbind_status status) {
  if (status != RANKBIND_OK) {
    fprintf(stderr, "%s\n", rankbind_last_error());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
}

/* For each rank, its host, first CPU and distance from this one; null if the map lacks it. */
static void print_map(const char* key, const rankbind_map* map) {
  printf("\"%s\": [", key);
  for (int rank = 0; rank < rankbind_size(map); ++rank) {
    const rankbind_rank* info = NULL;
    rankbind_distance distance = RANKBIND_NETWORK;
    printf("%s", rank > 0 ? ", " : "");
    if (rankbind_get_rank(map, rank, &info) == RANKBIND_ERROR_NOT_IN_MAP) {
      printf("null");
    } else {
      check(rankbind_get_distance(map, rankbind_self(map), rank, &distance));
      printf("[\"%s\", %d, %d]", info->host, info->cpus[0], (int)distance);
    }
  }
  printf("], ");
}

int main(int argc, char** argv) {
  static char line[1 << 16];
  setvbuf(stdout, line, _IOFBF, sizeof line);
  rankbind_map* opened = NULL;
  rankbind_map* gathered = NULL;
  MPI_Comm stale = MPI_COMM_SELF;
  const rankbind_status too_early = rankbind_mpi_split(MPI_COMM_WORLD, RANKBIND_BY_HOST, &stale);
  if (stale != MPI_COMM_NULL) {
    fprintf(stderr, "a failed call left its result as it was\n");
    return 1;
  }
  MPI_Init(&argc, &argv);
  check(rankbind_open(&opened));
  /* One rank's mistake must fail the call everywhere, and hang nowhere. */
  const rankbind_status one_null =
      rankbind_mpi_gather(MPI_COMM_WORLD, rankbind_self(opened) == 1 ? NULL : &gathered);
  check(rankbind_mpi_gather(MPI_COMM_WORLD, &gathered));

  printf("{\"rank\": %d, \"refusals\": [%d, %d], ", rankbind_self(gathered), (int)too_early,
         (int)one_null);
  print_map("opened", opened);
  print_map("gathered", gathered);
  printf("\"split_sizes\": [");
  for (int level = RANKBIND_BY_LOCALITY_DOMAIN; level <= RANKBIND_BY_NVLINK_DOMAIN; ++level) {
    MPI_Comm part = MPI_COMM_NULL;
    int size = 0;
    check(rankbind_mpi_split(MPI_COMM_WORLD, (rankbind_level)level, &part));
    if (part != MPI_COMM_NULL) {
      MPI_Comm_size(part, &size);
      MPI_Comm_free(&part);
    }
    printf("%s%d", level > 0 ? ", " : "", size);
  }
  printf("]}\n");
  fflush(stdout);
  rankbind_close(opened);
  rankbind_close(gathered);
  MPI_Finalize();
  return 0;
}
