"""ibsim with subnet managers on it, observed from outside. For tests, benchmarks and the demo."""

import itertools
import json
import os
import re
import signal
import struct
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, NamedTuple, Optional, Sequence, Union

from lab.topologies import generate
from watching import cpu_seconds as cpu_seconds, wait_for as wait_for

Json = dict[str, Any]
Word = Union[str, int, Path]
Stream = Union[int, IO[Any]]
Process = subprocess.Popen[bytes]

OPENSM = Path(__file__).resolve().parents[2] / "build/peers/usr/sbin/opensm"

# The simulator's library reads a few bytes past each packet, and keeps memory until the end.
SANITIZER_SUPPRESSIONS = {"ASAN": "interceptor_via_lib:libumad2sim.so",
                          "LSAN": "leak:libumad2sim.so",
                          "TSAN": "race:libumad2sim.so"}


def simulator_library() -> Path:
    """Without it a client would open a real device, so its absence must stop everything."""
    found = sorted(Path("/usr").glob("lib*/**/umad2sim/libumad2sim.so"))
    if not found:
        raise RuntimeError("libumad2sim.so is missing; install ibsim-utils")
    return found[0]


class Counts(NamedTuple):
    """As kept by count_requests.c."""

    requests: int
    sets: int
    table_blocks: int
    last_request_ns: int
    last_table_block_ns: int
    longest_pause_ns: int


class End(NamedTuple):
    """One end of a link, as ibnetdiscover shows it."""

    kind: str
    lid: int
    port: int
    guid: int


class Fabric(ExitStack):
    """ibsim in a scratch folder. Everything that it starts ends with it."""

    library: Optional[Path] = None

    def __init__(self, build: Path, topology: str) -> None:
        """topology is a file's text, or one line of arguments for make-fabric."""
        super().__init__()
        Fabric.library = Fabric.library or simulator_library()
        self.build = build
        self.text = topology if "\n" in topology else generate(*topology.split())
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="tacet-")))
        self.env = {**os.environ, "IBSIM_SOCKNAME": self.folder.name,
                    "LD_PRELOAD": str(Fabric.library)}
        for tool, rule in SANITIZER_SUPPRESSIONS.items():
            (self.folder / tool).write_text(rule)
            self.env[f"{tool}_OPTIONS"] = f"suppressions={self.folder / tool}"
        self.env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
        self.marks = itertools.count()
        self.managers: list["Manager"] = []
        self.log = self.folder / "ibsim.log"
        try:
            self.sim = self.start_simulator()
        except BaseException:
            self.close()
            raise

    def start_simulator(self) -> Process:
        (self.folder / "fabric.net").write_text(self.text, errors="surrogateescape")
        ports = [int(n) + 1 for n in re.findall(r"^(?:Switch|Ca|Hca|Rt)\s*(\d+)", self.text, re.M)]
        limits = ["-N", len(ports) + 64, "-S", self.text.count("Switch") + 8,
                  "-P", sum(ports) + 512, "-L", 49152]
        sim = self.start(["stdbuf", "-oL", "ibsim", "-s", *map(str, limits), "fabric.net"],
                         self.log, {"LD_PRELOAD": ""}, subprocess.PIPE)
        socket = f"@{self.folder.name}:ctl"
        wait_for("ibsim", lambda: sim.poll() is not None
                 or socket in Path("/proc/net/unix").read_text(errors="replace"), 300)
        if sim.poll() is not None:
            raise RuntimeError(f"ibsim refused the topology: {self.log.read_text()[-300:]}")
        return sim

    def start(self, command: Sequence[Word], output: Path, env: dict[str, str], stdin: Stream,
              stdout: Optional[Stream] = None) -> Process:
        with output.open("a") as file:
            process = subprocess.Popen([str(word) for word in command], cwd=self.folder,
                                       env={**self.env, **env}, stdin=stdin, stdout=stdout or file,
                                       stderr=file)
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def console(self, *lines: str) -> None:
        """Returns once the simulator has carried the commands out."""
        assert self.sim.stdin
        mark = f"# done {next(self.marks)}."
        with self.log.open(errors="replace") as log:
            log.seek(0, os.SEEK_END)
            self.sim.stdin.write("\n".join([*lines, mark, ""]).encode())
            self.sim.stdin.flush()
            output: list[str] = []

            def is_done() -> bool:
                output.append(log.read())
                return mark in "".join(output)
            wait_for("ibsim's console", is_done)

    def run(self, *command: Word, host: str = "",
            seconds: float = 900) -> "subprocess.CompletedProcess[str]":
        return subprocess.run([str(word) for word in command], cwd=self.folder,
                              env={**self.env, "SIM_HOST": host} if host else self.env,
                              capture_output=True, text=True, errors="replace", timeout=seconds)

    def check(self, *options: str) -> Json:
        """Reads the fabric back and judges its routes; see check_routes.c."""
        result = self.run(self.build / "helpers/check-routes", *options)
        if result.returncode not in (0, 1) or not result.stdout:
            raise RuntimeError(result.stderr[-2000:])
        return {**json.loads(result.stdout), "sound": result.returncode == 0}

    def cable(self, verb: str, description: str, port: int = 0) -> None:
        """Unlink or ReLink one port of a node, or all of them."""
        self.console(f'{verb} "{self.name(description)}"' + (f"[{port}]" if port else ""))

    def set_counter(self, description: str, port: int, counter: str, value: int) -> None:
        """counter is as in PortCounters.SymbolErrorCounter."""
        self.console(f'PerformanceSet "{self.name(description)}"[{port}] {counter}={value}')

    def path_client(self, count: int, per_second: int) -> list[Word]:
        """The command that asks the running manager for random paths; see bench/path_client.c."""
        sm_lid = re.findall(r"SM lid: (\d+)", self.run("/usr/sbin/ibstat").stdout)
        guids = re.findall(r"^\[\d+\]\((\w+)\)", self.text, re.M)
        return [self.build / "helpers/path-client", sm_lid[0], count, per_second,
                *(f"0x{guid}" for guid in guids)]

    def join_broadcast_group(self, host: int, asked_by: int = 0, leaves: bool = False) -> int:
        """As IPoIB does. Hosts go by their number in a generated fabric; returns this one's LID."""
        guid = 0x0002C90300000005 + 4 * host
        method, answer, mask = ("15", "95", 0x10003) if leaves else ("02", "81", 0x10083)
        header = f"010302{method}{1:024x}0038" + "00" * 30 + f"{mask:016x}"
        record = ("ff12401bffff000000000000ffffffff" + f"fe80000000000000{guid:016x}" + "00" * 8
                  + "ffff" + "00" * 6 + "01")
        reply = self.run(self.build / "helpers/ask-sa", 1, header + record,
                         host=self.name(f"node{asked_by or host:05} HCA-1")).stdout
        assert reply[6:12] == f"{answer}0000" and reply[176:188] == "00000b1bc000", reply
        return host + 1

    def links(self) -> list[tuple[End, End]]:
        """Each link twice, once from each end."""
        end = r"(CA|SW|RT) +(\d+) +(\d+) (0x\w+)"
        rows = re.findall(rf"^{end} .*? - {end}", self.run("ibnetdiscover", "-p").stdout, re.M)
        return [(End(a, int(b), int(c), int(d, 16)), End(e, int(f), int(g), int(h, 16)))
                for a, b, c, d, e, f, g, h in rows]

    def lids(self) -> dict[int, int]:
        return {end.guid: end.lid for end, _ in self.links()}

    def trunks(self) -> list[tuple[str, int]]:
        """Each end of each link between switches, as the simulator's name and port number."""
        records = re.findall(r'^Switch\s*\d+\s*"([^"]+)".*\n((?:\[.*\n)*)', self.text, re.M)
        switches = {name for name, _ in records}
        return [(name, int(port)) for name, lines in records
                for port, peer in re.findall(r'^\[(\d+)\][^"\n]*"([^"]+)"', lines, re.M)
                if peer in switches]

    def name(self, description: str) -> str:
        """The simulator's name for the node with this description."""
        record = rf'^\w+\s+\d+\s+"([^"]+)"\s+# "{re.escape(description)}"'
        found = re.search(record, self.text, re.M)
        return found[1] if found else description


class Manager:
    """tacet-sm or OpenSM, with a folder of its own, and deaf to this machine's own settings."""

    def __init__(self, fabric: Fabric, *flags: Word, program: str = "tacet-sm", name: str = "sm",
                 host: str = "", config: str = "", stdin: Stream = subprocess.DEVNULL,
                 stdout: Optional[Stream] = None) -> None:
        self.fabric, self.folder, self.program = fabric, fabric.folder / name, program
        self.folder.mkdir(exist_ok=True)
        self.log_file, self.count_file = self.folder / "log", self.folder / "counts"
        self.config, self.output = self.folder / "opensm.conf", self.folder / "output"
        self.log_file.write_text("")
        self.config.write_text(config)
        self.count_file.write_bytes(bytes(8 * len(Counts._fields)))
        counter = fabric.build / "helpers/libcount-requests.so"
        env = dict.fromkeys(["OSM_CACHE_DIR", "OSM_TMP_DIR", "TACET_RUN_DIR"], str(self.folder))
        if counter.exists():
            env.update(REQUEST_COUNTS=str(self.count_file),
                       LD_PRELOAD=f"{counter}:{fabric.env['LD_PRELOAD']}")
        if host:
            env["SIM_HOST"] = host
        command: list[Word] = [fabric.build / "bin/tacet-sm"]
        if program == "opensm":
            command = [OPENSM, "-d2"]  # which flushes its log
        command += ["-F", self.config, "-P", self.folder / "partitions.conf", "-f", self.log_file]
        self.started = time.monotonic()
        self.process = fabric.start([*command, *flags], self.output, env, stdin, stdout)
        fabric.managers.append(self)

    @property
    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def wait_for_line(self, text: str, count: int = 1, seconds: float = 30) -> None:
        wait_for(f'"{text}" in the log',
                 lambda: self.process.poll() is not None or self.log.count(text) >= count, seconds)
        if self.log.count(text) < count:
            raise RuntimeError(f"the manager exited: {self.output.read_text()[-2000:]}")

    def wait_up(self, seconds: float = 30) -> float:
        """Returns the time from the start."""
        self.wait_for_line("SUBNET UP", seconds=seconds)
        return time.monotonic() - self.started

    def command(self, *words: Word, **options: Any) -> "subprocess.CompletedProcess[str]":
        return subprocess.run([self.fabric.build / "bin/tacet", "fabric", *map(str, words)],
                              env={**os.environ, "TACET_RUN_DIR": str(self.folder)},
                              capture_output=True, text=True, timeout=120, **options)

    def ask(self, *words: Word) -> Json:
        result = self.command(*words, "--json")
        if result.returncode:
            raise RuntimeError(result.stderr)
        answer: Json = json.loads(result.stdout)
        return answer

    def up(self) -> "Manager":
        self.wait_up()
        return self

    def wait_until_quiet(self, seconds: float) -> None:
        def is_quiet() -> bool:
            cpu, requests = self.cpu(), self.counts().requests
            time.sleep(0.3)
            return self.cpu() - cpu < 0.01 and self.counts().requests == requests
        wait_for("a quiet manager", is_quiet, seconds)

    def wait_for_standby(self, seconds: float = 30) -> None:
        """Until a standby is known, and has been told all if it is tacet."""
        wait_for("a standby", lambda: any(
            other["state"] == "STANDBY" and other.get("in_step", True)
            for other in self.ask("status")["other_managers"]), seconds)

    def reload(self, config: str) -> None:
        """By SIGHUP, and until it has either succeeded or failed."""
        def count() -> int:
            return len(re.findall("Settings reloaded|Reload failed", self.log))
        before = count()
        self.config.write_text(config)
        self.process.send_signal(signal.SIGHUP)
        wait_for("the reload", lambda: count() > before)

    def settle(self) -> None:
        """Until it has seen and dealt with all that has happened, whether or not a trap came."""
        self.ask("resweep", "light")

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(30)

    def counts(self) -> Counts:
        return Counts(*struct.unpack(f"{len(Counts._fields)}Q", self.count_file.read_bytes()))

    def cpu(self) -> float:
        return cpu_seconds(self.process.pid)

    def status_sum(self, key: str, where: str = "status") -> int:
        return sum(int(number) for file in Path(f"/proc/{self.process.pid}").glob(where)
                   for number in re.findall(rf"^{key}:\s+(\d+)", file.read_text(), re.M))

    def wakeups(self) -> int:
        return self.status_sum("voluntary_ctxt_switches", "task/*/status")
