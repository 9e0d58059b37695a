"""Programs outside the tree, against an installation that has been moved."""

import shutil
import sys

import pytest

from harness import CPU_A, CPU_B, SOURCE, need, run

EXPECTED = {
    "where.c": [f"rank 0: first CPU {CPU_B}, GPU ffff", f"rank 1: first CPU {CPU_A}, GPU ffff"],
    "neighbours.cpp": [f"rank 0: first CPU {CPU_B}, bound", f"rank 1: first CPU {CPU_A}, bound"],
    "teams.f90": [
        f"rank 0: first CPU {CPU_B}, GPUs 1, team of 1",
        f"rank 1: first CPU {CPU_A}, GPUs 1, team of 1",
    ],
    "hosts.py": [f"rank 0: first CPU {CPU_B}", f"rank 1: first CPU {CPU_A}"],
}


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    need((build.root / "examples/teams_fortran").exists(), "MPI and Fortran")
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", build.root, "--prefix", folder / "first").ok()
    shutil.copytree(SOURCE / "examples", folder / "examples")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def assert_binds(mpirun, machine):
    def check(example, *program):
        job = run(mpirun, "-np", 2, program, env={"RANKBIND_MACHINE": machine}).silent()
        lines = sorted(job.out.splitlines())
        assert [line[: len(start)] for line, start in zip(lines, EXPECTED[example])] == EXPECTED[
            example
        ]

    return check


def test_find_package_builds_each_language(prefix, assert_binds, tmp_path):
    run(
        "cmake", "-S", prefix.parent / "examples", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}"
    ).ok()
    run("cmake", "--build", tmp_path).ok()
    assert_binds("where.c", tmp_path / "where_c")
    assert_binds("neighbours.cpp", tmp_path / "neighbours_cpp")
    assert_binds("teams.f90", tmp_path / "teams_fortran")


@pytest.mark.parametrize(
    ("example", "compiler", "packages"),
    [
        ("where.c", ["cc", "-std=c99", "-pedantic-errors"], ["rankbind"]),
        ("neighbours.cpp", ["mpicxx", "-std=c++11"], ["rankbind-mpi", "rankbind-autobind"]),
        ("teams.f90", ["mpifort"], ["rankbind-fortran"]),
    ],
)
def test_pkg_config_builds_each_language(
    prefix, assert_binds, tmp_path, example, compiler, packages
):
    (folder,) = prefix.glob("**/pkgconfig")
    flags = (
        run("pkg-config", "--cflags", "--libs", packages, env={"PKG_CONFIG_PATH": folder}).ok().out
    )
    run(
        compiler,
        prefix.parent / "examples" / example,
        flags.split(),
        "-o",
        tmp_path / "a",
        cwd=tmp_path,
    ).ok()
    assert_binds(example, tmp_path / "a")


def test_the_moved_wrapper_and_preload_work(prefix, mpirun, machine, probe):
    (preload,) = prefix.glob("**/librankbind-preload.so")
    for way in ([prefix / "bin/rankbind"], ["-x", f"LD_PRELOAD={preload}"]):
        job = run(mpirun, "-np", 2, way, probe, env={"RANKBIND_MACHINE": machine}).silent()
        assert job.each("cpus") == [[CPU_B], [CPU_A]]


def test_pip_installs_a_package_that_binds(build, assert_binds, tmp_path):
    need(run(sys.executable, "-m", "venv", "--system-site-packages", tmp_path).status == 0, "venv")
    pip = [tmp_path / "bin/python", "-m", "pip", "--retries", 1]
    need(
        run(pip, "download", "-q", "--no-deps", "-d", tmp_path, "scikit-build-core").status == 0,
        "a package index",
    )
    # With the same compiler and flags, ccache has every file already.
    same = [
        "CMAKE_C_COMPILER",
        "CMAKE_CXX_COMPILER",
        "CMAKE_CXX_COMPILER_LAUNCHER",
        "RANKBIND_WERROR",
    ]
    flags = " ".join(f"-D{name}={build.setting(name)}" for name in same)
    run(pip, "install", SOURCE, env={"CMAKE_ARGS": flags}, timeout=800).ok()
    assert list(tmp_path.glob("lib/*/site-packages/rankbind/py.typed"))
    assert_binds("hosts.py", tmp_path / "bin/python", SOURCE / "examples/hosts.py")
