"""A real kernel with eight NUMA nodes of two cores, and a ninth with memory only. Its GPUs are PCI
STAND-INS, in pairs on the odd nodes."""

import pytest

from harness import MPOL_INTERLEAVE, MPOL_PREFERRED_MANY, run_batch, shell


@pytest.fixture(scope="module")
def seen(guest, mpirun, rankbind, plain_probe, tmp_path_factory):
    out = tmp_path_factory.mktemp("chiplet")
    eight = [mpirun, "--allow-run-as-root", "-np", 8, rankbind]
    commands = {
        "eight": shell(eight, plain_probe),
        "borrow": shell(eight, "--spare-cores", "borrow", plain_probe),
        "cpu-only": shell(rankbind, "--gpus-per-rank", 0, "--cpus", "0-3", plain_probe),
        "interleave": shell(rankbind, "--gpus-per-rank", 0, "--memory", "interleave", plain_probe),
    }
    return run_batch(guest("chiplet", out), commands, out)


def test_each_rank_is_in_its_gpus_node(seen):
    job = seen["eight"]
    assert job.each("cpus") == [[2], [3], [6], [7], [10], [11], [14], [15]]
    assert job.variable("CUDA_VISIBLE_DEVICES") == list("01234567")
    assert job.each("page_nodes") == [[1], [1], [3], [3], [5], [5], [7], [7]]


def test_borrowing_gives_each_rank_a_whole_node(seen):
    assert seen["borrow"].each("cpus") == [[2 * node, 2 * node + 1] for node in range(8)]
    assert seen["borrow"].each("page_nodes") == [[node] for node in range(8)]


def test_a_rank_on_two_nodes_prefers_both(seen):
    (rank,) = seen["cpu-only"].silent().ranks()
    assert (rank["memory_mode"], rank["memory_nodes"]) == (MPOL_PREFERRED_MANY, [0, 1])


def test_the_node_without_cores_is_never_used(seen):
    (rank,) = seen["interleave"].ranks()
    assert (rank["memory_mode"], rank["page_nodes"]) == (MPOL_INTERLEAVE, list(range(8)))
