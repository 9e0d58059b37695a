#!/usr/bin/env python3
"""What rankbind adds to the start of a job, in interleaved rounds: start_up.py BUILD_DIR"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

USUAL_WRAPPER = """#!/bin/bash
export CUDA_VISIBLE_DEVICES=$OMPI_COMM_WORLD_LOCAL_RANK OMP_NUM_THREADS=1
exec numactl --all --physcpubind=$OMPI_COMM_WORLD_LOCAL_RANK --preferred=0 "$@"
"""
ENVIRONMENT = os.environ | {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def seconds(command, variables):
    start = time.perf_counter()
    subprocess.run(command, env=ENVIRONMENT | variables, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def measure(ways, rounds):
    """Each way's times. A round runs all in a shuffled order, so that drift hits them alike."""
    times = {name: [] for name in ways}
    shuffler = random.Random(1)
    for _ in range(rounds):
        for name in shuffler.sample(list(ways), len(ways)):
            times[name].append(seconds(*ways[name]))
    return times


def peak_megabytes(launch):
    """The peak survives exec, and the program here needs far less than the wrapper."""
    script = "import resource, subprocess, sys; subprocess.run(sys.argv[1:]);"
    script += " print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    command = ["mpirun", "-np", "1", sys.executable, "-S", "-c", script, *launch]
    return (
        int(subprocess.run(command, env=ENVIRONMENT, capture_output=True, check=True).stdout) / 1024
    )


def main(build):
    rankbind, hello = build / "bin/rankbind", build / "examples/hello"
    (preload,) = build.glob("lib*/**/librankbind-preload.so")
    mpirun = ["mpirun", "-np", "2"]
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder) / "wrapper"
        script.write_text(USUAL_WRAPPER)
        script.chmod(0o755)
        times = measure(
            {
                "bare": ([*mpirun, hello], {}),
                "rankbind": ([*mpirun, rankbind, hello], {}),
                "rankbind --scope node": ([*mpirun, rankbind, "--scope", "node", hello], {}),
                "preload": ([*mpirun, "-x", f"LD_PRELOAD={preload}", hello], {}),
                "bash and numactl": ([*mpirun, script, hello], {}),
            },
            rounds=30,
        )
    for name, own in times.items():
        low, ratio, high = statistics.quantiles(a / b for a, b in zip(own, times["bare"]))
        print(
            f"{name:22} {statistics.median(own) * 1000:6.1f} ms"
            f"  {ratio:.3f} of bare (quartiles {low:.3f}, {high:.3f})"
        )

    idle = measure(
        {"bare": (["true"], {}), "preloaded": (["true"], {"LD_PRELOAD": str(preload)})}, rounds=1000
    )
    cost = statistics.median(a - b for a, b in zip(idle["preloaded"], idle["bare"]))
    print(f"the preload in a process that is not a rank: {cost * 1000:.3f} ms")
    print(
        f"the wrapper's peak memory: {peak_megabytes([rankbind, '--scope', 'job', 'true']):.1f} MB"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
