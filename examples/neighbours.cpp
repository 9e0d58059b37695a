// Bound before main, because it links rankbind::autobind. Asks how close the next rank is.
#include <rankbind.hpp>
#include <rankbind_mpi.h>

#include <cstdio>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  try {
    rankbind_map* gathered = nullptr;
    rankbind::check(rankbind_mpi_gather(MPI_COMM_WORLD, &gathered));
    const rankbind::Map map(gathered);

    const int next = (map.self() + 1) % map.size();
    const bool close = map.distance(map.self(), next) <= RANKBIND_SAME_HOST;
    std::printf("rank %d: first CPU %d, %s, next rank on %s host\n", map.self(),
                map[map.self()].cpus[0], map[map.self()].bound != 0 ? "bound" : "unbound",
                close ? "this" : "another");
  } catch (const rankbind::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
