"""pytest's way to a simulated fabric."""

from contextlib import ExitStack
from pathlib import Path
from typing import Callable, Iterator

import pytest

from lab import Fabric


@pytest.fixture
def ibsim(build: Path) -> Iterator[Callable[[str], Fabric]]:
    """Starts fabrics. Each tacet-sm on them must still stop cleanly, which sanitizers rely on."""
    with ExitStack() as stack:
        fabrics: list[Fabric] = []

        def start(topology: str) -> Fabric:
            fabrics.append(stack.enter_context(Fabric(build, topology)))
            return fabrics[-1]
        yield start
        for manager in (manager for fabric in fabrics for manager in fabric.managers):
            if manager.process.returncode is None and manager.program == "tacet-sm":
                assert manager.stop() == 0, manager.output.read_text()
