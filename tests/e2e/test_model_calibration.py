"""OpenSM and the stock tools work on real hardware, so they must work on the model."""

import re

import pytest

from lab import wait_for
from lab.topologies import generate
from model.harness import OPENSM, OSMTEST, model_fabric

HOST = "node00005 HCA-1"


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """32 hosts under 12 switches."""
    path = tmp_path_factory.mktemp("model") / "tree.topo"
    path.write_text(generate("tree2", "8"))
    return path


def works(fabric):
    """OpenSM's default engine does not try to avoid credit loops."""
    return not fabric.flaws().keys() - {"credit_loops", "management_credit_loops"}


@pytest.mark.sanitized
def test_opensm_brings_a_tree_up_and_saquery_lists_every_node(build, tree):
    with model_fabric(build, tree, "--hosts") as fabric, fabric.manager(OPENSM):
        wait_for("a working fabric", lambda: works(fabric))
        listed = re.findall(r"NodeDescription\.+(.*)", fabric.run("saquery", "NR", node=HOST))
        assert sorted(listed) == sorted(re.findall(r'^\w+\t\d+ ".*?"\s+# "(.*?)"',
                                                   tree.read_text(), re.M))
        assert len(listed) == 44
        wait_for("multicast", lambda: fabric.ask(f"port {HOST}")["broadcast_reach"] == 31)
        wait_for("a path", lambda: fabric.ask(f"port {HOST}")["path_status"] == 0)

        fabric.ask("cut sw0001:5")
        wait_for("the repair", lambda: works(fabric))


def test_opensm_with_keys_lanes_and_lmc_breaks_no_rule(build, tree):
    config = "m_key 0x1234\nm_key_protection_level 2\nm_key_lease_period 60\nqos TRUE\nlmc 2\n"
    with model_fabric(build, tree, "--hosts") as fabric, fabric.manager(OPENSM, config):
        wait_for("a working fabric", lambda: works(fabric))
        with pytest.raises(AssertionError, match="failed"):
            fabric.run("smpquery", "-t", "50", "-D", "nodedesc", "0,1")
        assert "sw0000" in fabric.run("smpquery", "-y", "0x1234", "-D", "nodedesc", "0,1")


def test_the_stand_in_keeps_the_habits_of_the_umad_device(build, tree):
    with model_fabric(build, tree) as fabric, fabric.manager(OPENSM):
        wait_for("a working fabric", lambda: works(fabric))
        assert fabric.run(build / "helpers" / "model-umad-habits").splitlines() == [
            "header of 56, then 64",
            "issm: Resource temporarily unavailable",
            "timeout: status 110, 24 bytes",
            f"table: No space left on device, then {56 + 44 * 112} bytes",
        ]


@pytest.mark.heavy
def test_osmtest_passes_against_opensm(build, tree):
    with model_fabric(build, tree) as fabric, fabric.manager(OPENSM):
        wait_for("a working fabric", lambda: works(fabric))
        for flow in "ca":
            assert "PASS" in fabric.run(OSMTEST, "-f", flow, node=HOST)


@pytest.mark.heavy
@pytest.mark.parametrize("name, has_credit_loop", [
    ("lab-small", False), ("lab-loopback", False), ("plafrim", False), ("avakas", False),
    ("ndr-dgx-pod", True), ("janus", True),
])
def test_opensm_breaks_no_rule_on_real_fabrics(build, shared_data, name, has_credit_loop):
    topology = shared_data / "fabrics" / f"{name}.topo"
    with model_fabric(build, topology, "--hosts") as fabric, fabric.manager(OPENSM) as sm:
        sm.wait_for_line("SUBNET UP")
        wait_for("a working fabric", lambda: works(fabric))
        assert ("credit_loops" in fabric.flaws()) == has_credit_loop
