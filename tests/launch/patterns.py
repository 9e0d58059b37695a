"""Counts what crosses between groups of ranks, independently of rankbind."""

import itertools


def grid_pairs(extents, periodic=(), weights=None):
    """(from, to, weight) for each face of each rank of a row-major grid."""
    cells = list(itertools.product(*map(range, extents)))
    rank_at = {cell: rank for rank, cell in enumerate(cells)}
    for cell, axis, step in itertools.product(cells, range(len(extents)), (-1, 1)):
        other = list(cell)
        other[axis] += step
        if axis in periodic:
            other[axis] %= extents[axis]
        if tuple(other) in rank_at:
            yield rank_at[cell], rank_at[tuple(other)], weights[axis] if weights else 1


def crossing(pairs, group_of):
    return sum(amount for a, b, amount in pairs if group_of[a] != group_of[b])


def hosts_in(plan):
    return [rank["host"] for rank in plan["ranks"]]
