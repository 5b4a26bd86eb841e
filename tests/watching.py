"""Watching other processes, for the labs of both sides."""

import time
from typing import Callable, Optional, TypeVar

Found = TypeVar("Found")


def wait_for(what: str, holds: Callable[[], Optional[Found]], seconds: float = 30) -> Found:
    """Returns the first true value."""
    deadline = time.monotonic() + seconds
    while not (found := holds()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{what}: not within {seconds} s")
        time.sleep(0.003)
    return found


def cpu_seconds(pid: int) -> float:
    """Of the whole process, threads that have ended included. The id is clock_getcpuclockid's."""
    return time.clock_gettime((~pid << 3) | 2)
