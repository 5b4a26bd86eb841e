"""What the benchmarks share."""

import subprocess
from pathlib import Path


def build_for_benchmark(root: Path, *targets: str, peers: str = "test heavy") -> Path:
    """Installs the peers that are missing, builds the targets and returns the build folder."""
    script = (f'source scripts/lib.sh && need build fabric jobs {peers}'
              ' && configure build -DTACET_TESTS=ON'
              ' && cmake --build build --target "$@" >/dev/null')
    subprocess.run(["bash", "-c", script, "bench", *targets], cwd=root, check=True)
    return root / "build"
