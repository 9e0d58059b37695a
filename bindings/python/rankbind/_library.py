"""librankbind through ctypes. The structs mirror rankbind.h."""

from __future__ import annotations

import ctypes
import functools
import os
from ctypes import POINTER, c_char_p, c_int, c_void_p
from pathlib import Path

_FILE_NAME = "librankbind.so.1"


class Error(RuntimeError):
    """A call failed. The message gives the cause and the cure."""


class CRank(ctypes.Structure):
    _fields_ = (
        ("host", c_char_p),
        ("nvlink_domain", c_char_p),
        ("local_rank", c_int),
        ("bound", c_int),
        ("locality_domain", c_int),
        ("cpu_count", c_int),
        ("cpus", POINTER(c_int)),
        ("memory_node_count", c_int),
        ("memory_nodes", POINTER(c_int)),
        ("numa_count", c_int),
        ("gpu_count", c_int),
        ("nic_count", c_int),
    )


class CNuma(ctypes.Structure):
    _fields_ = (("node", c_int), ("socket", c_int), ("cpu_count", c_int), ("cpus", POINTER(c_int)))


class CGpu(ctypes.Structure):
    _fields_ = (
        ("index", c_int),
        ("ordinal", c_int),
        ("domain", c_int),
        ("bus_id", c_char_p),
        ("uuid", c_char_p),
    )


class CNic(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("bus_id", c_char_p))


@functools.cache
def library() -> ctypes.CDLL:
    """The copy that pip put in this package, or else the one on the loader's path."""
    packaged = Path(__file__).with_name(_FILE_NAME)
    try:
        loaded = ctypes.CDLL(str(packaged) if packaged.exists() else _FILE_NAME)
    except OSError as error:
        raise Error(f"{error}; install with pip, or add its folder to LD_LIBRARY_PATH") from error
    loaded.rankbind_last_error.restype = c_char_p
    loaded.rankbind_close.argtypes = (c_void_p,)
    loaded.rankbind_close.restype = None
    return loaded


def call(name: str, *arguments: object) -> None:
    """Calls a function that returns a status."""
    # ctypes would silently keep the low 32 bits.
    if any(isinstance(value, int) and c_int(value).value != value for value in arguments):
        raise Error(f"an argument of {name} is out of range")
    if getattr(library(), name)(*arguments) != 0:
        raise Error(os.fsdecode(library().rankbind_last_error()))


def c_environment() -> dict[bytes, bytes]:
    """The C library's variables. os.environ is a copy, made when Python started."""
    entries = POINTER(c_char_p).in_dll(ctypes.CDLL(None), "environ")
    variables: dict[bytes, bytes] = {}
    index = 0
    while entries and entries[index] is not None:
        name, _, value = entries[index].partition(b"=")
        variables.setdefault(name, value)
        index += 1
    return variables
