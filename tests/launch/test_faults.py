"""Whatever goes wrong, the launch runs or stops with a message. It never hangs."""

import os
import signal
import time

import pytest

from harness import CPU_A, CPU_B, MPOL_DEFAULT, need_mpmd, run, shell, started

PLANNED = [[CPU_B], [CPU_A]]


def by_rank(first, others):
    """One program for mpirun, which runs a different command on rank 0."""
    return ["sh", "-c", f'if [ "$OMPI_COMM_WORLD_RANK" = 0 ]; then {first}; else {others}; fi']


def test_an_mpmd_job_with_one_part_wrapped_runs(any_open_mpi, rankbind, machine):
    mpirun, probe = any_open_mpi
    need_mpmd(mpirun)
    job = run(
        mpirun, "-np", 1, rankbind, "--machine", machine, probe, ":", "-np", 1, probe
    ).silent()
    assert (job.each("sum"), job.variable("CUDA_VISIBLE_DEVICES")) == ([1, 1], ["0", None])


def test_a_script_that_wraps_only_one_rank_runs(any_open_mpi, rankbind, machine):
    mpirun, probe = any_open_mpi
    script = by_rank(shell("exec", rankbind, "--machine", machine, probe), shell("exec", probe))
    assert run(mpirun, "-np", 2, script).silent().each("sum") == [1, 1]


@pytest.mark.parametrize("fault", ["never arrives", "comes late", "is not wrapped"])
def test_a_rank_that_is_out_of_step_stops_the_job_with_a_message(any_open_mpi, rankbind, fault):
    mpirun, probe = any_open_mpi
    wrapped = shell("exec", rankbind, "--scope", "job", "--timeout", 1, probe)
    other = {
        "never arrives": "exec sleep 100",
        "comes late": f"sleep 8; {wrapped}",
        "is not wrapped": shell("exec", probe),
    }
    job = run(mpirun, "-np", 2, by_rank(wrapped, other[fault]), timeout=60)
    assert job.status != 0
    if fault != "is not wrapped":  # where the other rank's MPI_Init may fail first
        assert "within 1 s" in job.messages()[0]


def test_a_rank_that_is_slow_to_leave_the_exchange_does_not_hang_mpi_init(
    build, cluster, any_open_mpi, rankbind
):
    mpirun, probe = any_open_mpi
    wrapper = [rankbind, "--scope", "job", "env", "-u", "LD_PRELOAD", probe]
    slow = shell("exec", "env", f"LD_PRELOAD={build.root}/tests/lib/libslow_finalize.so", wrapper)
    launch = [mpirun, "--host", "n1:2,n2:1", "-np", 3, by_rank(slow, shell("exec", wrapper))]
    assert run(cluster(2), launch, timeout=60).each("sum") == [3] * 3


def test_a_rank_that_dies_first_ends_the_job(any_open_mpi, rankbind):
    mpirun, probe = any_open_mpi
    wrapped = shell("exec", rankbind, "--scope", "job", "--timeout", 2, probe)
    assert run(mpirun, "-np", 2, by_rank(wrapped, "kill -9 $$"), timeout=60).status != 0


def test_ranks_given_different_options_run_unbound(any_open_mpi, rankbind):
    mpirun, probe = any_open_mpi
    need_mpmd(mpirun)
    part = ["-np", 1, rankbind, "--scope", "job", "--memory"]
    job = run(mpirun, part, "bind", probe, ":", part, "none", probe).says_once("different options")
    assert (job.each("sum"), job.each("memory_mode")) == ([1, 1], [MPOL_DEFAULT] * 2)


def test_a_second_wrapper_changes_nothing(build, mpirun, rankbind, machine, probe):
    env = {"RANKBIND_MACHINE": machine}
    once = run(mpirun, "-np", 2, rankbind, probe, env=env).ranks()
    assert run(mpirun, "-np", 2, rankbind, rankbind, probe, env=env).silent().ranks() == once
    preload = ["-x", f"LD_PRELOAD={build.preload}"]
    assert (
        run(mpirun, "-np", 2, preload, rankbind, "--machine", machine, probe).silent().ranks()
        == once
    )
    job = run(mpirun, "-np", 2, rankbind, rankbind, "--cpus", CPU_A, probe, env=env)
    assert job.says_once("already bound").ranks() == once


@pytest.mark.parametrize("scope", ["job", "node"])
def test_a_denied_memory_policy_warns_once_and_keeps_the_cpu_binding(
    build, mpirun, rankbind, machine, probe, scope
):
    deny = [build.program("deny_call"), "set_mempolicy"]
    job = run(mpirun, "-np", 2, deny, rankbind, "--machine", machine, "--scope", scope, probe)
    assert job.says_once("set_mempolicy is denied").each("cpus") == PLANNED


def test_a_denied_affinity_warns_once_and_the_report_shows_the_kernels_mask(
    build, mpirun, rankbind, machine, probe
):
    launch = [
        mpirun,
        "-np",
        2,
        "--bind-to",
        "none",
        build.program("deny_call"),
        "sched_setaffinity",
    ]
    # LLVM's OpenMP runtime would otherwise abort at the same denial.
    job = run(
        launch, rankbind, "--machine", machine, "--report", probe, env={"KMP_AFFINITY": "disabled"}
    )
    job.says_once("sched_setaffinity is denied")
    assert job.each("cpus") == [sorted(os.sched_getaffinity(0))] * 2
    masks = {line.split()[2] for line in job.err.splitlines() if line[0].isdigit()}
    assert len(masks) == 1


def test_no_temporary_directory_is_needed(mpirun, rankbind, machine, probe, tmp_path):
    for folder in ("/nonexistent", tmp_path):
        wrapped = ["env", f"TMPDIR={folder}", rankbind, "--scope", "job", "--machine", machine]
        assert (
            run(mpirun, "-np", 2, wrapped, "env", "-u", "TMPDIR", probe, cwd=tmp_path).each("cpus")
            == PLANNED
        )
    assert list(tmp_path.iterdir()) == []


def test_a_full_disk_costs_the_report_but_not_the_job_or_the_old_file(
    cluster, mpirun, rankbind, probe, tmp_path
):
    launch = shell(
        mpirun, "-np", 2, "env", f"TMPDIR={tmp_path}", rankbind, f"--report={tmp_path}/map", probe
    )
    fill = f"mount -t tmpfs -o size=4k full {tmp_path} && echo old >{tmp_path}/map"
    job = run(
        cluster(1), "sh", "-c", f"{fill} && {launch} && cat {tmp_path}/map && ls -A {tmp_path}"
    )
    assert job.says_once("No space left").each("sum") == [1, 1]
    assert job.out.endswith("old\nmap\n")


def test_sigterm_during_the_exchange_ends_the_rank_at_once(mpirun, rankbind, tmp_path):
    wrapped = "echo $$; " + shell("exec", rankbind, "--scope", "job", "touch", tmp_path / "ran")
    with started(mpirun, "-np", 2, by_rank(wrapped, "exec sleep 100")) as job:
        pid = int(job.stdout.readline())
        time.sleep(0.5)
        os.kill(pid, signal.SIGTERM)
        assert job.wait(20) == 128 + signal.SIGTERM
    assert list(tmp_path.iterdir()) == []


def test_a_pmix_server_that_does_not_answer_is_given_up(
    mpirun, rankbind, machine, plain_probe, tmp_path
):
    log = tmp_path / "log"
    wrapped = shell(rankbind, "--machine", machine, "--scope", "job", "--timeout", 0.5, plain_probe)
    script = f"kill -STOP $PPID; {wrapped} >{log} 2>&1; kill -KILL $PPID"
    run(mpirun, "-np", 1, "sh", "-c", script, env={"TMPDIR": tmp_path}, timeout=60)
    assert "the launcher did not answer" in log.read_text()
    assert f'"cpus": [{CPU_B}]' in log.read_text()


def test_discovery_that_hangs_is_given_up(rankbind, tmp_path):
    os.mkfifo(tmp_path / "stuck")
    with open(tmp_path / "stuck", "r+b", buffering=0):
        job = run(rankbind, "--machine", tmp_path / "stuck", "--timeout", 0.4, "echo", "ran")
    assert job.ok().says_once("discovery did not finish").out == "ran\n"


def test_launcher_variables_that_make_no_sense_leave_the_program_unbound(rankbind):
    env = {"OMPI_COMM_WORLD_LOCAL_RANK": "seven", "OMPI_COMM_WORLD_LOCAL_SIZE": 2}
    assert run(rankbind, "echo", "ran", env=env).ok().says_once("'seven'").out == "ran\n"
