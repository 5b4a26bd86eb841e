"""The fixtures of the supervisor's tests."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator

import pytest

from joblab import Lab, become, stage
from joblab.queues import Queue, stage_queue


@pytest.fixture(scope="session")
def programs(build: Path) -> Iterator[Path]:
    # Not pytest's folders, which only their owner may enter.
    with tempfile.TemporaryDirectory(prefix="tacet-programs.") as folder:
        stage_queue(build, stage(build, Path(folder)))
        yield Path(folder)


def make_lab(programs: Path, who: str) -> Iterator[Lab]:
    prefix = become(who)
    if prefix is None:
        pytest.skip("needs root, or sudo without a password")
    # /tmp may be held in memory, where a file is not cache.
    scratch = Path(tempfile.mkdtemp(prefix="tacet-job.", dir="/var/tmp"))
    yield Lab(programs, scratch, prefix)
    subprocess.run([*prefix, "find", scratch, "-mindepth", "1", "-delete"], capture_output=True)
    shutil.rmtree(scratch)


@pytest.fixture(params=["root", "user"])
def owner(programs: Path, request: pytest.FixtureRequest) -> Iterator[Lab]:
    """Root, with whatever cgroups the host has, and then an ordinary user."""
    yield from make_lab(programs, request.param)


@pytest.fixture
def user(programs: Path) -> Iterator[Lab]:
    yield from make_lab(programs, "user")


@pytest.fixture
def one_cpu(owner: Lab) -> Lab:
    """On the last CPU: on CPU 0, the job's numbers and the kernel's agree, which hides faults."""
    if len(owner.cpus) < 2:
        pytest.skip("needs two CPUs")
    owner.cpus = owner.cpus[-1:]
    return owner


@pytest.fixture
def two_cpus(owner: Lab) -> Lab:
    if len(owner.cpus) < 2:
        pytest.skip("needs two CPUs")
    owner.cpus = owner.cpus[-2:]
    return owner


@pytest.fixture
def queue(user: Lab) -> Iterator[Queue]:
    """An ordinary user's own queue, of two slots."""
    own = Queue(user)
    yield own
    own.close()
