"""Collective helpers for mpi4py. They go through the communicator alone, so any MPI will do."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rankbind._library import Error
from rankbind._map import Level, Map, assemble, current

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def gather(comm: Intracomm) -> Map:
    """A map of every process in `comm`, by its rank there. If one rank fails, all do."""
    own: bytes | Error
    try:
        own = current().pack()
    except Error as error:
        own = error
    entries = comm.allgather(own)
    for rank, entry in enumerate(entries):
        if isinstance(entry, Error):
            raise Error(f"rank {rank}: {entry}")
    return assemble(entries, comm.Get_rank())


def split(comm: Intracomm, level: Level) -> Intracomm:
    """The ranks that share a thing with this one; MPI.COMM_NULL if this one has no such thing."""
    from mpi4py import MPI  # Importing it starts MPI, which must wait until after bind().

    group = gather(comm).group(comm.Get_rank(), level)
    return MPI.Intracomm(comm.Split(MPI.UNDEFINED if group is None else group, comm.Get_rank()))
