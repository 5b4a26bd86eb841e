"""Runs the model's server, and unmodified programs on it."""

import contextlib
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab import wait_for

PEERS = Path(__file__).resolve().parents[2] / "build" / "peers"
OPENSM = PEERS / "usr" / "sbin" / "opensm"
OSMTEST = PEERS / "usr" / "sbin" / "osmtest"

Command = Sequence[str | Path]


@dataclass
class Manager:
    process: subprocess.Popen[bytes]
    log: Path
    started: float

    def has_logged(self, text: str) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"the manager ended with {self.process.returncode}")
        return self.log.exists() and text in self.log.read_text(errors="replace")

    def wait_for_line(self, text: str, seconds: float = 60) -> float:
        """Returns the time since the manager was started."""
        wait_for(text, lambda: self.has_logged(text), seconds)
        return time.monotonic() - self.started


@dataclass
class ModelFabric:
    build: Path
    folder: Path
    server: subprocess.Popen[str]

    def ask(self, command: str) -> dict[str, Any]:
        assert self.server.stdin and self.server.stdout
        print(command, file=self.server.stdin, flush=True)
        answer: dict[str, Any] = json.loads(self.server.stdout.readline())
        assert "error" not in answer, f"{command}: {answer['error']}"
        return answer

    def flaws(self, manager: str = "") -> dict[str, int]:
        """What is wrong with the fabric round that manager's port; empty if it is sound."""
        verdict = self.ask(f"judge {manager}".strip())
        return {name: count for name, count in verdict.items()
                if count and name not in ("hosts", "switches", "first")}

    def environment(self, node: str) -> dict[str, str]:
        stand_in = self.build / "helpers" / "libmodel-umad.so"
        # The loader would only warn, and the program would open a real device.
        assert stand_in.exists(), f"{stand_in} is not built"
        return os.environ | {
            "LD_PRELOAD": str(stand_in),
            "MODEL_SOCKET": str(self.folder / "socket"),
            "MODEL_NODE": node,
            "ASAN_OPTIONS": "verify_asan_link_order=0",
            "PATH": os.environ["PATH"] + ":/usr/sbin",
        }

    def run(self, *command: str | Path, node: str = "") -> str:
        result = subprocess.run(command, env=self.environment(node), cwd=self.folder, text=True,
                                capture_output=True, timeout=120, errors="replace")
        assert result.returncode == 0, f"{command}: {result.stdout[-2000:]}{result.stderr[-2000:]}"
        return result.stdout

    @contextlib.contextmanager
    def manager(self, program: Path, config: str = "", node: str = "",
                partitions: str = "") -> Iterator[Manager]:
        """Runs opensm or tacet-sm, with files of its own. -d2 only makes OpenSM flush its log."""
        home = Path(tempfile.mkdtemp(dir=self.folder))
        places = dict.fromkeys(("OSM_CACHE_DIR", "OSM_TMP_DIR", "TACET_RUN_DIR"), str(home))
        (home / "opensm.conf").write_text(config)
        (home / "partitions.conf").write_text(partitions)
        command: Command = [program, "-F", home / "opensm.conf", "-P", home / "partitions.conf",
                            "-f", home / "log", *(["-d2"] if program == OPENSM else [])]
        started = time.monotonic()
        with subprocess.Popen(command, env=self.environment(node) | places, cwd=home,
                              stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
            try:
                yield Manager(process, home / "log", started)
            finally:
                process.kill()


@contextlib.contextmanager
def model_fabric(build: Path, topology: Path, *options: str) -> Iterator[ModelFabric]:
    """Fails on leaving if any rule was broken."""
    with tempfile.TemporaryDirectory(prefix="model-") as folder:
        command: Command = [build / "helpers" / "model-fabric", *options, topology,
                            Path(folder) / "socket"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              text=True) as server:
            fabric = ModelFabric(build, Path(folder), server)
            fabric.ask("status")
            yield fabric
            breaches = fabric.ask("status")["breaches"]
            assert not breaches, "\n".join(breaches)
        assert server.returncode == 0
