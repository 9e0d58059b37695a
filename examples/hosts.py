"""Binds itself before any library starts threads or CUDA, then groups the ranks by host."""

import rankbind


def main() -> None:
    me = rankbind.bind().me

    from mpi4py import MPI  # Import torch here too, then torch.cuda.set_device(me.gpus[0].ordinal).

    world = MPI.COMM_WORLD
    host = rankbind.split(world, rankbind.Level.HOST)
    print(f"rank {world.rank}: first CPU {me.cpus[0]}, {host.size} on this host\n", end="")


if __name__ == "__main__":
    main()
