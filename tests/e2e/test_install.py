"""What "cmake --install" leaves under a prefix. scripts/test-install tries the packages."""

import os
import socket
import subprocess
from pathlib import Path

import pytest

from lab import Manager

ROOT = Path(__file__).resolve().parents[2]


def output_of(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=120,
                          **options).stdout


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    """Moved after installing, so that nothing can depend on a path that was built in."""
    folder = tmp_path_factory.mktemp("install")
    output_of("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "prefix")


@pytest.mark.parametrize("side", ["fabric", "jobs"])
def test_each_side_works_from_the_prefix(prefix, side):
    assert output_of(ROOT / "tests/install/try-installed", prefix / "bin", side).startswith("tacet")


def test_units_name_the_prefix_and_none_is_enabled(prefix):
    units = list((prefix / "lib/systemd/system").iterdir())
    assert len(units) == 4 and all(unit.suffix == ".service" for unit in units)
    assert f"ExecStart={prefix.parent}/first/bin/tacet-sm --guid %i " in (
        prefix / "lib/systemd/system/tacet-sm@.service").read_text()


@pytest.mark.parametrize("page, term", [
    ("man1/tacet.1", "qsub"), ("man8/tacet-sm.8", "--routing_engine"),
    ("man8/tacet-sm.8", "sweep_interval 10"), ("man1/tacet-fabric.1", "admit"),
    ("man1/tacet-route.1", "--fail"), ("man1/tacet-run.1", "--slots"),
    ("man1/tacet-stacks.1", "--samples"), ("man1/tacet-queue.1", "-hold_jid"),
    ("man8/tacet-execd.8", "--system")])
def test_man_pages_list_what_the_programs_take(prefix, page, term):
    assert term in (prefix / "share/man" / page).read_text().replace("\\-", "-")


@pytest.mark.parametrize("line, expected", [
    ("tacet fa", "fabric"), ("tacet run --sl", "--slots"), ("tacet qsub -ter", "-terse"),
    ("tacet-sm --dry", "--dry-run"), ("tacet queue sto", "stop"), ("tacet-execd --sy", "--system")])
def test_completion(prefix, line, expected):
    words = line.split()
    script = (f'source {prefix}/share/bash-completion/completions/{words[0]}; COMP_WORDS=({line}); '
              f'COMP_CWORD={len(words) - 1}; _tacet {words[0]} {words[-1]}; echo ${{COMPREPLY[*]}}')
    path = {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    assert output_of("bash", "-c", script, env=path).split() == [expected]


def test_the_page_of_settings_is_the_option_table(build):
    assert output_of(build / "helpers/describe-manager", "page") == (
        ROOT / "docs/settings.md").read_text(), "rewrite the page as its first lines say"


@pytest.fixture
def init_system(tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(tmp_path / "notify"))
        listener.settimeout(30)
        monkeypatch.setenv("NOTIFY_SOCKET", listener.getsockname())
        monkeypatch.setenv("WATCHDOG_USEC", "60000")
        yield listener


def test_under_systemd_the_manager_stays_in_front_and_feeds_the_watchdog(init_system, ibsim):
    sm = Manager(ibsim("tree2 4"), "--daemon")
    assert [init_system.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
    assert sm.process.poll() is None and sm.ask("version")


def test_the_queue_does_too(init_system, build, tmp_path):
    places = dict.fromkeys(["TACET_RUN_DIR", "TACET_STATE_DIR"], str(tmp_path))
    with subprocess.Popen([build / "bin/tacet-execd"], env=os.environ | places) as daemon:
        try:
            assert [init_system.recv(99) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]
        finally:
            daemon.terminate()
