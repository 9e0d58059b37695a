#!/usr/bin/env python3
"""Neighbour pairs between hosts, in the launcher's order, Scotch's and rankbind's.

    tests/benchmarks/grid_orders.py build

It needs scotch_gpart. Pairs are counted both ways, on grids that do not wrap.
"""

import itertools
import json
import math
import random
import subprocess
import sys
from collections import Counter

CASES = [((50, 48), 48), ((75, 64), 48), ((12, 10, 8), 12), ((8, 8, 8), 8), ((12, 12, 8), 72)]
SCOTCH_RUNS = 10


def output_of(*command, stdin=None):
    words = [str(word) for word in command]
    return subprocess.run(words, input=stdin, capture_output=True, text=True, check=True).stdout


def neighbours_in(dims):
    rank_at = {cell: rank for rank, cell in enumerate(itertools.product(*map(range, dims)))}
    steps = [(axis, step) for axis in range(len(dims)) for step in (-1, 1)]
    around = [
        [(*cell[:axis], cell[axis] + step, *cell[axis + 1 :]) for axis, step in steps]
        for cell in rank_at
    ]
    return [[rank_at[cell] for cell in cells if cell in rank_at] for cells in around]


def pairs_between_hosts(neighbours, host_of):
    return sum(host_of[a] != host_of[b] for a, peers in enumerate(neighbours) for b in peers)


def scotch_parts(neighbours, count, seed):
    """Its command takes no seed, so the vertices are shuffled instead."""
    order = random.Random(seed).sample(range(len(neighbours)), len(neighbours))
    vertex_of = {rank: vertex for vertex, rank in enumerate(order)}
    rows = [[0], [len(neighbours), sum(map(len, neighbours))], [0, "000"]]
    rows += [[len(neighbours[rank]), *map(vertex_of.get, neighbours[rank])] for rank in order]
    graph = "\n".join(" ".join(map(str, row)) for row in rows)
    said = output_of("scotch_gpart", count, "-cbq", "-b0", "-Cd", stdin=graph)
    return {order[int(vertex)]: part for vertex, part in map(str.split, said.splitlines()[1:])}


def scotch_pairs(neighbours, each):
    """The best of its runs that fill every host exactly."""
    runs = [scotch_parts(neighbours, len(neighbours) // each, seed) for seed in range(SCOTCH_RUNS)]
    even = [host_of for host_of in runs if set(Counter(host_of.values()).values()) == {each}]
    return min(pairs_between_hosts(neighbours, host_of) for host_of in even)


def rankbind_pairs(build, dims, neighbours, each):
    job = ["--grid", "x".join(map(str, dims)), "--hosts", f"n[1-{len(neighbours) // each}]"]
    plan = output_of(f"{build}/bin/rankbind", "plan", "--json", "--machine", "vnuma-8gpu", *job)
    return pairs_between_hosts(neighbours, [rank["host"] for rank in json.loads(plan)["ranks"]])


def surface(box):
    return sum(2 * math.prod(box) // extent for extent in box)


def least_surface(cells, dimensions):
    """The largest near-cube that fits, with the rest as the best shape on one of its faces."""
    if cells == 0:
        return 0
    if dimensions == 1:
        return 2
    box = [1] * dimensions
    while math.prod(box) // box[0] * (box[0] + 1) <= cells:
        box = [*box[1:], box[0] + 1]
    return surface(box) + least_surface(cells - math.prod(box), dimensions - 1)


def main(build):
    print("| Grid | Ranks a host | Launcher's order | Scotch | rankbind | Lower bound |")
    for dims, each in CASES:
        neighbours = neighbours_in(dims)
        row = [
            "x".join(map(str, dims)),
            each,
            pairs_between_hosts(neighbours, [rank // each for rank in range(len(neighbours))]),
            scotch_pairs(neighbours, each),
            rankbind_pairs(build, dims, neighbours, each),
            len(neighbours) // each * least_surface(each, len(dims)) - surface(dims),
        ]
        print("|", " | ".join(map(str, row)), "|")


if __name__ == "__main__":
    main(sys.argv[1])
