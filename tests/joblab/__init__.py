"""Runs jobs under tacet run, as root or as an ordinary user. Shared by tests and benchmarks."""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any, Iterator, Optional

from stacklab import Json, Word, descendants, running, words

ROOT = Path(__file__).resolve().parents[2]
MIB = 1 << 20
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
INHERITED = ["PATH", "JAVA_HOME"]


def become(who: str) -> Optional[list[str]]:
    """The words that run a command as "root" or as a "user"; None if that cannot be done."""
    if os.geteuid() == 0:
        return [] if who == "root" else NOBODY
    if who == "user":
        return []
    has_sudo = shutil.which("sudo") and subprocess.run(["sudo", "-n", "true"]).returncode == 0
    return ["sudo", "-n"] if has_sudo else None


def stage(build: Path, folder: Path) -> Path:
    """Copies the programs to where any user can run them."""
    for name in ["bin/tacet", "bin/tacet-run", "bin/tacet-stacks", "lib/libtacet-cpus.so",
                 "helpers/workload", "helpers/count_cpus", "helpers/fork_supervisor"]:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).parent.chmod(0o755)
        shutil.copy(build / name, folder / name)
        (folder / name).chmod(0o755)
    folder.chmod(0o755)
    return folder


def named(name: str, root: int) -> list[int]:
    found = []
    for pid in [root, *descendants(root)]:
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/comm").read_text() == f"{name}\n":
                found.append(pid)
    return found


def is_alive(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def true_pss(pids: list[int]) -> int:
    """PSS+swap, by the kernel's own walk of every page."""
    lines = [line.split() for pid in pids
             for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()]
    return sum(int(line[1]) << 10 for line in lines if line[0] in ("Pss:", "SwapPss:"))


class Lab:
    """One user, with the staged programs and a scratch folder."""

    def __init__(self, programs: Path, scratch: Path, prefix: list[str]) -> None:
        self.programs, self.scratch, self.prefix = programs, scratch, prefix
        self.tacet = programs / "bin/tacet"
        self.workload = programs / "helpers/workload"
        self.cpus = sorted(os.sched_getaffinity(0))
        self.environment = {name: os.environ[name] for name in INHERITED if name in os.environ}
        self.environment.update(HOME=str(scratch), TMPDIR=str(scratch),
                                TACET_RUN_DIR=str(scratch / "run"))
        scratch.chmod(0o777)

    def as_user(self, *command: Word) -> list[str]:
        settings = [f"{name}={value}" for name, value in self.environment.items()]
        return words([*self.prefix, "env", "-i", "-C", self.scratch, *settings, *command])

    def command(self, *arguments: Word, report: str = "report.json") -> list[str]:
        return self.as_user("taskset", "-c", ",".join(words(self.cpus)),
                            self.tacet, "run", "--report", report, *arguments)

    def run(self, *arguments: Word, **options: Any) -> "subprocess.CompletedProcess[str]":
        options.setdefault("input", "")
        return subprocess.run(self.command(*arguments), capture_output=True, text=True,
                              errors="replace", timeout=120, **options)

    def output(self, *arguments: Word) -> str:
        result = self.run(*arguments)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.strip()

    def report(self, name: str = "report.json") -> Json:
        report: Json = json.loads((self.scratch / name).read_text())
        return report

    def start(self, *arguments: Word, report: str = "report.json"
              ) -> "contextlib.AbstractContextManager[subprocess.Popen[str]]":
        return held(*self.command("--quiet", *arguments, report=report))

    def kill(self, signal: str, pid: int) -> None:
        subprocess.run(self.as_user("sh", "-c", f"kill -{signal} {pid}"), check=True)


@contextlib.contextmanager
def held(*command: Word) -> Iterator["subprocess.Popen[str]"]:
    """Yields once the command has printed "ready"; then ends its input and waits for it."""
    with running(*command) as process:
        try:
            yield process
        finally:
            process.communicate(timeout=120)
