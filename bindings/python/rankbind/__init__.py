"""Gives each rank of a job a GPU with the cores, memory and NIC beside it."""

from rankbind._library import Error
from rankbind._map import Distance, Gpu, Level, Map, Nic, Numa, Rank, assemble, bind, current
from rankbind._mpi import gather, split
from rankbind._order import cart_create, reorder

__all__ = [
    "Distance",
    "Error",
    "Gpu",
    "Level",
    "Map",
    "Nic",
    "Numa",
    "Rank",
    "assemble",
    "bind",
    "cart_create",
    "current",
    "gather",
    "reorder",
    "split",
]
