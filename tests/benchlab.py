"""What the benchmarks share."""

import shlex
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Callable, Optional

Figures = dict[str, float]
Times = list[Optional[float]]


def build_for_benchmark(root: Path, *targets: str, peers: str = "test heavy") -> Path:
    """Installs the peers that are missing, builds the targets and returns the build folder."""
    script = (f'source scripts/lib.sh && need build fabric jobs {peers}'
              ' && configure build -DTACET_TESTS=ON'
              ' && cmake --build build --target "$@" >/dev/null')
    subprocess.run(["bash", "-c", script, "bench", *targets], cwd=root, check=True)
    return root / "build"


def comparison_row(name: str, ours: Optional[float], theirs: Optional[float]) -> str:
    def cell(value: Optional[float]) -> str:
        return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    ratio = f"{theirs / ours:.1f}" if theirs and ours else ""
    return f"  {name:<48}{cell(ours):>12}{cell(theirs):>12}{ratio:>8}"


def print_comparison(title: str, ours: dict[str, Figures], theirs: dict[str, Figures]) -> None:
    """Each manager's figures, by step."""
    print(f"\n{title:<50}{'tacet-sm':>12}{'OpenSM':>12}{'ratio':>8}")
    for step, figures in (ours or theirs).items():
        for name in figures:
            values = (side.get(step, {}).get(name) for side in (ours, theirs))
            print(comparison_row(f"{step}: {name}", *values), flush=True)


def median_seconds(act: Callable[[], object], most_runs: int = 9) -> float:
    """As many runs as fit in a tenth of a second, and at least one."""
    times: list[float] = []
    while len(times) < most_runs and sum(times) < 0.1:
        start = time.perf_counter()
        act()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def seconds(line: str, environment: Optional[dict[str, str]] = None, status: int = 0,
            most_runs: int = 9) -> float:
    command = ["sh", "-c", line] if set(line) & set(";|&") else shlex.split(line)

    def run() -> None:
        result = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL,
                                stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        if result.returncode != status:
            sys.exit(f"{line}: status {result.returncode}: {result.stderr[-500:]!r}")
    return median_seconds(run, most_runs)


def heading(title: str, sizes: list[int]) -> None:
    print(f"\n{title:<54}" + "".join(f"{size:>10,}" for size in sizes))


def row(label: str, times: Times) -> None:
    cells = "".join(f"{'-':>10}" if taken is None else f"{taken * 1e3:10.1f}" for taken in times)
    print(f"  {label:<52}{cells}", flush=True)


def compare(label: str, times: Times, peer: str, peers: Times) -> None:
    row(label, times)
    if any(peers):
        row(f"    peer: {peer}", peers)
