"""tacet-sm on the strict model fabric: as a program, and in-process on virtual time."""

import subprocess

import pytest

from lab import wait_for
from lab.topologies import generate
from model.harness import OPENSM, model_fabric

REAL_FABRICS = ["lab-small.topo", "lab-loopback.topo", "plafrim.topo", "avakas.topo",
                "ndr-dgx-pod.topo", "janus.topo", "selene-compute.topo", "torus-5x5x5.net"]


def trial(build, *options):
    """A failure shows the seeds that replay it."""
    result = subprocess.run([build / "helpers" / "model-trial", *map(str, options)],
                            capture_output=True, text=True, timeout=600)
    failures = [line for line in result.stdout.splitlines() if not line.endswith("passed")]
    assert result.returncode == 0, "\n".join(failures) + result.stderr
    return result.stdout


@pytest.fixture
def tree(tmp_path):
    path = tmp_path / "tree.topo"
    path.write_text(generate("tree3", "6", "4", "--scramble"))
    return path


@pytest.mark.sanitized
def test_the_program_brings_a_tree_up_serves_its_hosts_and_heals_it(build, tree):
    with model_fabric(build, tree, "--hosts") as fabric, fabric.manager(build / "bin/tacet-sm"):
        wait_for("a sound fabric", lambda: not fabric.flaws())
        wait_for("multicast", lambda: fabric.ask("port node00020 HCA-1")["broadcast_reach"] == 35)
        for command in ("off sw0013", "on sw0013"):
            n_sets = fabric.ask("status")["sets"]
            fabric.ask(command)
            wait_for("the repair",
                     lambda: fabric.ask("status")["sets"] > n_sets and not fabric.flaws())
        assert fabric.ask("status")["overflows"] == 0


def test_the_port_is_found_behind_many_virtual_functions(build, tree, monkeypatch):
    monkeypatch.setenv("MODEL_VIRTUAL_FUNCTIONS", "1")
    with model_fabric(build, tree) as fabric, fabric.manager(build / "bin/tacet-sm") as sm:
        sm.wait_for_line("SUBNET UP")


def test_it_takes_over_from_opensm_without_a_breach(build, tree):
    with model_fabric(build, tree, "--hosts") as fabric:
        with fabric.manager(OPENSM) as opensm:
            opensm.wait_for_line("SUBNET UP")
        with fabric.manager(build / "bin/tacet-sm", node="node00020 HCA-1") as ours:
            ours.wait_for_line("SUBNET UP")
            wait_for("a sound fabric", lambda: not fabric.flaws("node00020 HCA-1"))
            wait_for("multicast", lambda: fabric.ask("port")["broadcast_reach"] == 35)


@pytest.mark.parametrize("name", REAL_FABRICS)
def test_real_fabrics_come_up_without_a_breach(build, shared_data, name):
    for lids in ([], ["--lids"]):
        assert "sound" in trial(build, "--no-faults", "--topology", shared_data / "fabrics" / name,
                                *lids)


@pytest.mark.heavy
@pytest.mark.parametrize("name", REAL_FABRICS)
def test_the_program_brings_real_fabrics_up(build, shared_data, name):
    with model_fabric(build, shared_data / "fabrics" / name, "--hosts") as fabric:
        with fabric.manager(build / "bin/tacet-sm") as manager:
            manager.wait_for_line("SUBNET UP")
            wait_for("a sound fabric", lambda: not fabric.flaws())


@pytest.mark.sanitized
def test_fault_schedules_settle(build):
    assert "0 of 100 failed" in trial(build, "--count", 100)
    assert "0 of 30 failed" in trial(build, "--count", 30, "--guarded")


@pytest.mark.sanitized
def test_three_managers_end_with_one_master(build):
    assert "0 of 40 failed" in trial(build, "--count", 40, "--rivals")


@pytest.mark.heavy
def test_three_managers_end_with_one_master_a_thousand_times(build):
    assert "0 of 1000 failed" in trial(build, "--count", 1000, "--rivals")


def test_a_restart_routes_no_absent_host_into_a_silent_switch(build):
    assert "0 of 1 failed" in trial(build, "--seed", 211)


@pytest.mark.heavy
def test_a_thousand_fault_schedules_settle(build):
    assert "0 of 1000 failed" in trial(build, "--count", 1000)


def test_a_seed_replays_packet_for_packet(build):
    first, again, other = (trial(build, "--trace", "--seed", seed) for seed in (4, 4, 5))
    assert first == again
    assert first.splitlines()[1:] != other.splitlines()[1:]
