"""The wrapper under Open MPI on one host."""

import json

import pytest

from harness import CPU_A, CPU_B, MPOL_BIND, MPOL_DEFAULT, MPOL_PREFERRED, cpu_list, need_mpmd, run

PLANNED = [[CPU_B], [CPU_A]]


@pytest.mark.parametrize("scope", ["auto", "job", "node"])
def test_each_rank_gets_the_cores_memory_gpu_and_nic_of_the_plan(
    any_open_mpi, rankbind, machine, scope
):
    mpirun, probe = any_open_mpi
    job = run(mpirun, "-np", 2, rankbind, "--machine", machine, "--scope", scope, probe).silent()
    assert job.each("sum") == [1, 1]
    assert job.each("cpus") == PLANNED
    assert job.each("memory_mode") == [MPOL_PREFERRED] * 2
    assert job.each("env") == [
        {
            "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
            "CUDA_VISIBLE_DEVICES": str(rank),
            "OMP_NUM_THREADS": "1",
            "UCX_NET_DEVICES": f"mlx5_{rank}:1",
        }
        for rank in range(2)
    ]


def test_the_default_binding_is_not_the_allocation(any_open_mpi, rankbind):
    mpirun, probe = any_open_mpi
    planned = run(rankbind, "plan", "-n", 1, "--json").json()["ranks"][0]["cpus"]
    assert run(mpirun, "-np", 1, rankbind, probe).each("cpus") == [cpu_list(planned)]


@pytest.mark.parametrize("scope", ["job", "node"])
def test_taskset_around_mpirun_is_the_allocation(any_open_mpi, rankbind, plain_probe, scope):
    job = run(
        "taskset", "-c", CPU_B, any_open_mpi[0], "-np", 2, rankbind, "--scope", scope, plain_probe
    )
    assert job.each("cpus") == [[CPU_B], [CPU_B]]
    assert sum("2 ranks share 1 core" in message for message in job.messages()) == 1


@pytest.mark.parametrize("cpu", [CPU_A, CPU_B])
def test_taskset_inside_mpirun_is_the_allocation(any_open_mpi, rankbind, plain_probe, cpu):
    job = run(any_open_mpi[0], "-np", 1, "taskset", "-c", cpu, rankbind, plain_probe)
    assert job.each("cpus") == [[cpu]]


@pytest.mark.parametrize("scope", ["job", "node"])
@pytest.mark.parametrize(
    "asked",
    [
        ["-np", 2, "--bind-to", "core"],
        ["-np", 1, "--cpu-set", 1],
        ["-np", 2, "--map-by", "slot:PE=1"],
    ],
    ids=str,
)
def test_binding_asked_of_mpirun_stands(any_open_mpi, rankbind, plain_probe, asked, scope):
    mpirun = any_open_mpi[0]
    bare = run(mpirun, asked, plain_probe).each("cpus")
    assert run(mpirun, asked, rankbind, "--scope", scope, plain_probe).each("cpus") == bare


def test_open_mpi_5s_other_spelling_of_bind_to_stands(open_mpi_5, rankbind, plain_probe):
    launch = [open_mpi_5 / "mpirun", "-np", 1, "--bindto", "core"]
    assert run(launch, rankbind, plain_probe).each("cpus") == run(launch, plain_probe).each("cpus")


def test_gpus_ascend_even_where_the_users_binding_puts_them_far(
    mpirun, rankbind, machine, plain_probe
):
    job = run(mpirun, "-np", 2, "--bind-to", "core", rankbind, "--machine", machine, plain_probe)
    assert job.variable("CUDA_VISIBLE_DEVICES") == ["0", "1"]
    job.says_once("the launcher bound local ranks 0-1 outside")


def test_a_mapping_alone_is_not_a_binding(any_open_mpi, rankbind, machine, plain_probe):
    job = run(
        any_open_mpi[0],
        "--map-by",
        "ppr:2:node",
        "-np",
        2,
        rankbind,
        "--machine",
        machine,
        plain_probe,
    )
    assert job.each("cpus") == PLANNED


def test_what_the_user_set_wins(mpirun, rankbind, machine, plain_probe):
    env = {"OMP_NUM_THREADS": 3, "UCX_NET_DEVICES": "eth0", "CUDA_VISIBLE_DEVICES": 1}
    job = run(
        mpirun,
        "-np",
        1,
        "--bind-to",
        "none",
        "numactl",
        "--membind=0",
        rankbind,
        "--machine",
        machine,
        plain_probe,
        env=env,
    )
    (rank,) = job.silent().ranks()
    assert {name: rank["env"][name] for name in env} == {
        name: str(value) for name, value in env.items()
    }
    assert (rank["cpus"], rank["memory_mode"]) == ([CPU_A], MPOL_BIND)


def test_a_gpu_that_a_script_chose_for_its_rank_is_kept(mpirun, rankbind, machine, plain_probe):
    script = 'CUDA_VISIBLE_DEVICES=$OMPI_COMM_WORLD_LOCAL_RANK exec "$@"'
    job = run(
        mpirun, "-np", 2, "sh", "-c", script, "sh", rankbind, "--machine", machine, plain_probe
    )
    assert job.silent().variable("CUDA_VISIBLE_DEVICES") == ["0", "1"]
    assert job.each("cpus") == PLANNED


def test_the_report_is_written_once_and_matches_the_kernel(
    any_open_mpi, rankbind, machine, tmp_path
):
    mpirun, probe = any_open_mpi
    options = [
        "--machine",
        machine,
        "--memory",
        "none",
        "--json",
        f"--report={tmp_path / 'map.json'}",
    ]
    job = run(mpirun, "-np", 2, rankbind, options, probe).silent()
    ranks = json.loads((tmp_path / "map.json").read_text())["ranks"]
    assert [cpu_list(rank["cpus"]) for rank in ranks] == job.each("cpus")
    assert [rank["memory"]["policy"] for rank in ranks] == ["none"] * 2
    assert job.each("memory_mode") == [MPOL_DEFAULT] * 2
    assert [path.name for path in tmp_path.iterdir()] == ["map.json"]


def test_with_an_exchange_only_one_rank_of_a_node_discovers_it(mpirun, rankbind, machine, probe):
    need_mpmd(mpirun)
    # The second rank runs where the file is not.
    wrapped = ["-np", 1, rankbind, "--scope", "job", "--machine", machine.name, probe]
    job = run(mpirun, "--wdir", machine.parent, wrapped, ":", "--wdir", "/", wrapped)
    assert job.silent().each("cpus") == PLANNED


def test_the_report_goes_to_stderr(mpirun, rankbind, machine):
    job = run(mpirun, "-np", 2, rankbind, "--machine", machine, "--report", "true").ok()
    assert job.out == ""
    assert [line.split()[0] for line in job.err.splitlines()] == ["RANK", "0", "1"]


def test_with_no_exchange_each_rank_reports_on_itself(mpirun, rankbind, machine, tmp_path):
    options = ["--machine", machine, "--scope", "node", "--json", f"--report={tmp_path / 'map'}"]
    run(mpirun, "-np", 2, rankbind, options, "true").silent()
    (rank,) = json.loads((tmp_path / "map.1").read_text())["ranks"]
    assert (rank["rank"], rank["local_rank"], rank["cpus"]) == (1, 1, str(CPU_A))


@pytest.mark.parametrize("scope", ["job", "node"])
def test_a_warning_appears_once_and_strict_makes_it_fatal(mpirun, rankbind, machine, scope):
    command = [mpirun, "-np", 2, rankbind, "--scope", scope, "--machine", machine, "--gpus", 0]
    job = run(command, "echo", "ran").ok()
    assert sum("2 ranks share 1 GPU" in message for message in job.messages()) == 1
    job = run(command, "--strict", "echo", "ran")
    assert (job.status, job.out) == (2, "")
    assert sum("2 ranks share 1 GPU" in message for message in job.messages()) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--memory", "nearby"], "'nearby'"),
        (["--machine", "absent.xml"], "absent.xml"),
        (["--machine", "absent.xml", "--scope", "node"], "absent.xml"),
        (["--cpus", "60000"], "leaves no CPU"),
    ],
    ids=str,
)
def test_bad_input_stops_the_job_with_one_message(mpirun, rankbind, options, cause):
    run(mpirun, "-np", 2, rankbind, options, "echo", "ran").refuses(cause)


def test_a_program_in_the_working_directory_is_found_as_mpirun_finds_it(mpirun, rankbind, probe):
    assert run(mpirun, "-np", 2, rankbind, probe.name, cwd=probe.parent).each("sum") == [1, 1]


def test_the_exchange_leaves_async_modex_working(mpirun, rankbind, probe):
    modex = ["--mca", "pmix_base_async_modex", 1, "--mca", "pmix_base_collect_data", 0]
    assert run(mpirun, modex, "-np", 2, rankbind, probe).each("sum") == [1, 1]
