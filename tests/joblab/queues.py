"""A queue of one's own in a scratch folder. Shared by tests and benchmarks."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Any, Optional

from joblab import Lab, is_alive
from stacklab import Json, Word
from watching import wait_for

Result = subprocess.CompletedProcess[str]

FILLER = """
import socket
sockets = [socket.socket(socket.AF_UNIX) for _ in range(50)]
for s in sockets:
    s.connect({path!r})
for left in range({count}, 0, -50):
    for s in sockets[:left]:
        s.sendall({line!r})
    for s in sockets[:left]:
        assert b'"ok":true' in s.recv(4096)
"""


def stage_queue(build: Path, folder: Path) -> None:
    """Adds the queue and the scheduler hooks to the programs that joblab.stage has copied."""
    for name in ["bin/tacet-execd", "bin/tacet-shepherd", "bin/tacet-queue", "bin/tacet-starter",
                 "lib/spank_tacet.so"]:
        shutil.copy(build / name, folder / name)
        (folder / name).chmod(0o755)
    (folder / "bin/sge").mkdir()
    (folder / "bin/sge").chmod(0o755)
    for link in (build / "bin/sge").iterdir():
        (folder / "bin/sge" / link.name).symlink_to("../tacet-queue")
        (folder / f"bin/tacet-{link.name}").symlink_to("tacet-queue")


class Queue:
    """Runs shell lines as the lab's user, with the q commands on the path."""

    def __init__(self, lab: Lab, slots: Optional[int] = 2) -> None:
        self.lab, self.folder = lab, lab.scratch
        lab.environment.update(
            PATH=f"{lab.programs}/bin/sge:{lab.programs}/bin:/usr/bin:/bin",
            TACET_STATE_DIR=str(self.folder / "state"))
        if slots:
            lab.environment.update(TACET_SLOTS=str(slots), TACET_MEMORY="4G")

    def run(self, line: str, script: str = "") -> Result:
        return subprocess.run(self.lab.as_user("sh", "-c", line), input=script, text=True,
                              capture_output=True, errors="replace", timeout=120)

    def out(self, line: str, script: str = "") -> str:
        result = self.run(line, script)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def start(self, line: str) -> "subprocess.Popen[str]":
        return subprocess.Popen(self.lab.as_user("sh", "-c", line), text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def submit(self, script: str, options: str = "") -> int:
        return int(self.out(f"qsub -terse -cwd {options}", script + "\n").split(".")[0])

    def gated(self, name: str, options: str = "", then: str = "") -> int:
        """A job that makes NAME.up, and runs until open(NAME)."""
        return self.submit(f"echo $$ >{name}.up; until [ -e {name}.go ]; do sleep 0.02; done\n"
                           + then, f"-N {name} {options}")

    def fill(self, count: int, more: str = "") -> None:
        """Adds jobs straight through the socket, in a tenth of the time that qsub would take."""
        request = "name=filler\ncommand=true\nbinary=1\nmin_slots=1\nmax_slots=1\nhome=/\n" \
                  f"submit_folder=/\n{more}"
        path = next((self.folder / "run").glob("queue*/socket"))
        self.out("/usr/bin/python3", FILLER.format(
            path=str(path), count=count, line=json.dumps(["submit", request]).encode() + b"\n"))

    def await_start(self, name: str) -> int:
        path = self.folder / f"{name}.up"
        return int(wait_for("the job's start", lambda: path.read_text() if path.exists() else ""))

    def open(self, name: str) -> None:
        (self.folder / f"{name}.go").touch()

    def json(self, *command: Word) -> Any:
        return json.loads(self.out(shlex.join([*map(str, command), "--json"])))

    def states(self) -> list[tuple[int, str]]:
        return [(row["id"], row["state"]) for row in self.json("qstat", "-u", "*")]

    def drain(self) -> None:
        wait_for("an empty queue", lambda: not self.states())

    def records(self, job: int) -> list[Json]:
        """The job's accounting, as soon as it has left the queue."""
        wait_for("the job's end", lambda: job not in dict(self.states()))
        records: list[Json] = self.json("qacct", "-j", job)
        return records

    def ending(self, job: int) -> tuple[int, int]:
        record = self.records(job)[-1]
        return record["failed"], record["exit_status"]

    def text(self, name: str) -> str:
        return (self.folder / name).read_text(errors="surrogateescape")

    def pid(self) -> int:
        return int(self.json("qhost")["pid"])

    def kill_daemon(self) -> None:
        pid = self.pid()
        self.lab.kill("KILL", pid)
        wait_for("the daemon's death", lambda: not is_alive(pid))

    def close(self) -> None:
        self.run("qdel -f -u '*'")
        try:
            self.drain()
        finally:
            self.out("tacet queue stop")
