"""What the benchmarks share."""

import subprocess
from pathlib import Path
from typing import Optional

Figures = dict[str, float]


def build_for_benchmark(root: Path, *targets: str, peers: str = "test heavy") -> Path:
    """Installs the peers that are missing, builds the targets and returns the build folder."""
    script = (f'source scripts/lib.sh && need build fabric jobs {peers}'
              ' && configure build -DTACET_TESTS=ON'
              ' && cmake --build build --target "$@" >/dev/null')
    subprocess.run(["bash", "-c", script, "bench", *targets], cwd=root, check=True)
    return root / "build"


def row(name: str, ours: Optional[float], theirs: Optional[float]) -> str:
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
            print(row(f"{step}: {name}", *values), flush=True)
