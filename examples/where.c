/* Binds itself, then says where it runs. It needs no MPI and no wrapper. */
#include <rankbind.h>
#include <stdio.h>

int main(void) {
  rankbind_map* map = NULL;
  const rankbind_rank* me = NULL;
  if (rankbind_bind(&map) != RANKBIND_OK ||
      rankbind_get_rank(map, rankbind_self(map), &me) != RANKBIND_OK) {
    fprintf(stderr, "%s\n", rankbind_last_error());
    return 1;
  }
  const rankbind_gpu* gpu = NULL;
  if (me->gpu_count > 0) {
    rankbind_get_gpu(map, rankbind_self(map), 0, &gpu); /* then cudaSetDevice(gpu->ordinal) */
  }
  printf("rank %d: first CPU %d, GPU %s\n", rankbind_self(map), me->cpus[0],
         gpu != NULL ? gpu->bus_id : "none");
  rankbind_close(map);
  return 0;
}
