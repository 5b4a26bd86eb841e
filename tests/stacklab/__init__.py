"""Starts programs for tacet stacks to look at, and ends them. Shared by tests and benchmarks."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path
from typing import Any, Iterator, Sequence, Union

from watching import wait_for

Word = Union[str, int, Path]
Json = dict[str, Any]

# Shared memory and loopback only: by default Open MPI would open any InfiniBand device it found.
MPI_ENVIRONMENT = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_osc": "sm",
    "OMPI_MCA_coll": "basic,tuned,libnbc,self",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_ras": "^slurm,gridengine",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


def words(command: Sequence[Word]) -> list[str]:
    return [str(word) for word in command]


def descendants(pid: int) -> list[int]:
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, listing.read_text().split()):
                found += [child, *descendants(child)]
    return found


def status_field(tid: int, name: str) -> str:
    lines = Path(f"/proc/{tid}/status").read_text(errors="replace").splitlines()
    return next(line.split()[1] for line in lines if line.startswith(f"{name}:"))


def wait_until_asleep(tid: int) -> None:
    wait_for("a sleep", lambda: status_field(tid, "State") == "S")


def wait_until_busy(tid: int) -> None:
    """By then it is well into whatever loop it was about to enter."""
    def cpu_nanoseconds() -> int:
        return int(Path(f"/proc/{tid}/schedstat").read_text().split()[0])
    enough = cpu_nanoseconds() + 10_000_000
    wait_for("a busy loop", lambda: cpu_nanoseconds() > enough)


def wait_until_sampling(sampler: int) -> None:
    """It starts a thread for its first probe."""
    wait_for("a probe", lambda: int(status_field(sampler, "Threads")) > 1)


@contextlib.contextmanager
def running(*command: Word, n_ready: int = 1, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """Yields once the command has printed n_ready lines; kills it and all its children after."""
    with subprocess.Popen(words(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                          **options) as process:
        try:
            assert process.stdout
            for _ in range(n_ready):
                line = process.stdout.readline()
                assert line == "ready\n", f"{command[0]} printed {line!r}"
            yield process
        finally:
            if process.poll() is None:
                for pid in [process.pid, *descendants(process.pid)]:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)


def mpi_environment(scratch: Path) -> dict[str, str]:
    """Whatever a killed job leaves behind lands in scratch."""
    return {**os.environ, **MPI_ENVIRONMENT, "OMPI_MCA_orte_tmpdir_base": str(scratch),
            "OMPI_MCA_btl_vader_backing_directory": str(scratch)}


def mpi_command(build: Path, scene: str, n_ranks: int) -> list[str]:
    return words(["mpirun.openmpi", "-np", n_ranks, build / "helpers/hung-mpi", scene])


def mpi_job(build: Path, scratch: Path, scene: str,
            n_ranks: int) -> "contextlib.AbstractContextManager[subprocess.Popen[str]]":
    return running(*mpi_command(build, scene, n_ranks), n_ready=n_ranks,
                   env=mpi_environment(scratch))


def stacks(build: Path, *arguments: Word, **options: Any) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(words([build / "bin/tacet", "stacks", *arguments]), capture_output=True,
                          text=True, timeout=120, **options)


def stacks_text(build: Path, *arguments: Word, **options: Any) -> str:
    result = stacks(build, *arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def stacks_json(build: Path, *arguments: Word, **options: Any) -> Json:
    report: Json = json.loads(stacks_text(build, "--json", *arguments, **options))
    return report
