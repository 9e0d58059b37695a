"""Programs outside the tree, against an installation that has been moved."""

import pytest

from harness import CPU_A, CPU_B, run

EXPECTED = {
    "where.c": [f"rank 0: first CPU {CPU_B}, GPU ffff", f"rank 1: first CPU {CPU_A}, GPU ffff"],
    "neighbours.cpp": [f"rank 0: first CPU {CPU_B}, bound", f"rank 1: first CPU {CPU_A}, bound"],
    "teams.f90": [
        f"rank 0: first CPU {CPU_B}, GPUs 1, team of 1",
        f"rank 1: first CPU {CPU_A}, GPUs 1, team of 1",
    ],
}


@pytest.fixture(scope="module")
def examples(build, prefix):
    build.program("teams_fortran")
    return prefix / "share/doc/rankbind/examples"


@pytest.fixture
def assert_binds(mpirun, machine):
    def check(example, *program):
        job = run(mpirun, "-np", 2, program, env={"RANKBIND_MACHINE": machine}).silent()
        lines = sorted(job.out.splitlines())
        assert [line[: len(start)] for line, start in zip(lines, EXPECTED[example])] == EXPECTED[
            example
        ]

    return check


def test_find_package_builds_each_language(prefix, examples, assert_binds, tmp_path):
    run("cmake", "-S", examples, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}").ok()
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
    prefix, examples, assert_binds, tmp_path, example, compiler, packages
):
    (folder,) = prefix.glob("**/pkgconfig")
    flags = (
        run("pkg-config", "--cflags", "--libs", packages, env={"PKG_CONFIG_PATH": folder}).ok().out
    )
    run(
        compiler,
        examples / example,
        flags.split(),
        "-o",
        tmp_path / "a",
        cwd=tmp_path,
    ).ok()
    assert_binds(example, tmp_path / "a")
