"""Collective helpers for mpi4py. If one rank fails, all do.

They go through the communicator alone, so any MPI will do.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from rankbind._library import Error
from rankbind._map import Level, Map, assemble, current

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

_Value = TypeVar("_Value")


def together(comm: Intracomm, step: Callable[[], _Value]) -> _Value:
    """Runs `step` here. If it fails on any rank, all raise the lowest such rank's error."""
    if not comm or comm.Is_inter():
        raise Error("`comm` is not an intracommunicator")
    problem = None
    try:
        value = step()
    except (Error, TypeError, ValueError) as error:
        problem = str(error)
    for rank, text in enumerate(comm.allgather(problem)):
        if text is not None:
            raise Error(f"rank {rank}: {text}")
    return value


def gather(comm: Intracomm) -> Map:
    """A map of every process in `comm`, by its rank there."""
    own = together(comm, lambda: current().pack())
    return assemble(comm.allgather(own), comm.Get_rank())


def split(comm: Intracomm, level: Level) -> Intracomm:
    """The ranks that share a thing with this one; MPI.COMM_NULL if this one has no such thing."""
    from mpi4py import MPI  # Importing it starts MPI, which must wait until after bind().

    job = gather(comm)
    group = together(comm, lambda: job.group(job.rank, level))
    return MPI.Intracomm(comm.Split(MPI.UNDEFINED if group is None else group, comm.Get_rank()))
