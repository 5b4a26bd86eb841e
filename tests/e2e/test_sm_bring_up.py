"""tacet-sm on ibsim, judged by reading the fabric back with other people's tools."""

import re
import subprocess
from pathlib import Path

import pytest

from lab import Manager, wait_for

ROOT = Path(__file__).resolve().parents[2]
REAL_FABRICS = ["avakas.topo", "janus.topo", "lab-loopback.topo", "lab-small.topo",
                "ndr-dgx-pod.topo", "plafrim.topo", "torus-5x5x5.net",
                pytest.param("selene-compute.topo", marks=pytest.mark.heavy)]


def come_up_and_heal(fabric):
    sm = Manager(fabric)
    sm.wait_up(300)
    assert re.search("(tree|graph) tables configured on all switches", sm.log)
    assert fabric.check()["sound"]
    switch, port = fabric.trunks()[len(fabric.trunks()) // 2]
    fabric.console(f'Unlink "{switch}"[{port}]')
    sm.settle()
    assert fabric.check()["sound"]


@pytest.mark.parametrize("name", REAL_FABRICS)
def test_a_real_fabric_comes_up_and_heals(ibsim, shared_data, name):
    come_up_and_heal(ibsim((shared_data / "fabrics" / name).read_text()))


@pytest.mark.sanitized
@pytest.mark.parametrize("shape", [
    "tree2 12 --scramble",
    pytest.param("tree3 8 8 --cut 0.1 --scramble", marks=pytest.mark.threaded),
    "tree3 6 6 --cut 0.3 --scramble --seed 5", "torus 3 4 3 2 --cut 0.1", "dragonfly 4 2 2",
    "hyperx 4 3 2 --scramble", "random 30 5 2 --scramble"])
def test_a_generated_fabric_comes_up_and_heals(ibsim, shape):
    come_up_and_heal(ibsim(shape))


def test_the_outside_check_sees_the_credit_loops_of_opensms_default(ibsim):
    fabric = ibsim("torus 5 5 1 1")
    Manager(fabric, program="opensm").up()
    assert fabric.check()["credit_loop"]


def test_tables_are_the_same_for_any_thread_count_and_window(ibsim):
    tables = set()
    for threads, window in (1, 1), (2, 16), (7, 128):
        fabric = ibsim("tree3 8 8 --cut 0.05 --scramble")
        Manager(fabric, "-n", window, config=f"routing_threads_num {threads}").up()
        fabric.check("--save", "tables")
        tables.add((fabric.folder / "tables").read_bytes())
    assert len(tables) == 1


@pytest.mark.sanitized
@pytest.mark.parametrize("state", ["kept", "lost", "cut short"])
def test_a_restart_changes_no_lid_and_writes_no_table(ibsim, state):
    fabric = ibsim("tree3 6 4 --scramble")
    first = Manager(fabric).up()
    fabric.cable("Unlink", "sw0003")
    first.settle()
    lids = fabric.lids()
    first.process.kill()
    first.process.wait()
    saved, = first.folder.glob("tacet-lids.*")
    if state == "lost":
        saved.unlink()
    elif state == "cut short":
        saved.write_text(saved.read_text()[:500])

    second = Manager(fabric).up()
    assert fabric.lids() == lids
    assert second.counts().table_blocks == 0 or state != "kept"
    assert fabric.check()["sound"]


def test_saved_lids_come_back_on_a_fabric_that_lost_power(ibsim):
    fabric = ibsim("tree2 8 --scramble")
    sm = Manager(fabric, host=fabric.name("node00020 HCA-1")).up()
    cold = ibsim("tree2 8 --scramble")
    (cold.folder / "sm").mkdir()
    for file in sm.folder.glob("tacet-lids.*"):
        (cold.folder / "sm" / file.name).write_bytes(file.read_bytes())
    Manager(cold).up()
    assert cold.lids() == fabric.lids()


def test_opensms_guid2lid_is_imported(ibsim):
    fabric, cold = ibsim("tree2 8 --scramble"), ibsim("tree2 8 --scramble")
    opensm = Manager(fabric, "-o", program="opensm")
    assert opensm.process.wait(60) == 0
    (cold.folder / "sm").mkdir()
    (cold.folder / "sm/guid2lid").write_bytes((opensm.folder / "guid2lid").read_bytes())
    assert "Imported LIDs" in Manager(cold).up().log
    assert cold.lids() == fabric.lids()


def test_reassigning_numbers_the_fabric_densely(ibsim):
    fabric = ibsim("tree2 4")
    sm = Manager(fabric, "-l", 2).up()
    assert all(end.lid % 4 == 0 for end, _ in fabric.links() if end.kind == "CA")
    assert fabric.check()["sound"]
    sm.stop()
    Manager(fabric, "-r").up()
    assert sorted(fabric.lids().values()) == list(range(1, 15))
    assert fabric.check()["sound"]


@pytest.mark.sanitized
def test_a_trap_alone_leads_to_the_repair_and_the_log_names_both_ends(ibsim):
    fabric = ibsim("tree2 8")
    sm = Manager(fabric, "-s", 0).up()
    fabric.check("--save", "before")
    before = sm.counts().requests
    fabric.cable("Unlink", "sw0003", 6)
    sm.wait_for_line("SUBNET UP", 2)
    after = fabric.check("--against", "before")
    assert after["sound"] and after["forced_moves"] > 0 and after["needless_moves"] == 0
    assert sm.counts().requests - before < 50
    line, = re.findall("Link down: .*", sm.log)
    assert '"sw0003" (0x0002c90000000010) port 6' in line and '"sw0009"' in line


def test_a_light_sweep_finds_what_no_trap_told(ibsim):
    fabric = ibsim("tree2 8")
    sm = Manager(fabric, "-s", 1, config="sweep_on_trap FALSE").up()
    fabric.cable("Unlink", "sw0009")
    sm.wait_for_line("SUBNET UP", 2)
    assert fabric.check()["sound"]


def test_the_stock_tools_get_paths_and_sminfo(ibsim):
    fabric = ibsim("tree2 4")
    Manager(fabric, "-p", 7).up()
    assert re.search("priority 7 state 3 SMINFO_MASTER", fabric.run("sminfo").stdout)
    record = fabric.run("saquery", "--src-to-dst", "2:7", seconds=20).stdout
    assert re.search(r"dlid\.+7\n.*slid\.+2\n.*mtu\.+0x84\n\s+rate\.+0x90", record, re.S)
    assert "To ca" in fabric.run("ibtracert", 1, 8).stdout


def test_with_sweeping_off_a_dead_switch_does_not_stop_other_joins(ibsim):
    fabric = ibsim("tree2 4")
    sm = Manager(fabric).up()
    sm.ask("sweep", "off")
    fabric.console(f'Error "{fabric.name("sw0003")}" 100')
    fabric.join_broadcast_group(7, asked_by=1)
    wait_for("the failure", lambda: sm.ask("status")["requests"]["unanswered"])
    lids = [fabric.join_broadcast_group(host) for host in (2, 4)]
    wait_for("the tree", lambda: "To ca" in fabric.run("ibtracert", "-m", "0xc000", *lids).stdout)


@pytest.mark.sanitized
def test_joining_the_broadcast_group_builds_a_tree_that_survives_a_fault(ibsim):
    fabric = ibsim("tree2 4")
    sm = Manager(fabric).up()
    lids = [fabric.join_broadcast_group(host) for host in (1, 7)]

    def trace():
        return fabric.run("ibtracert", "-m", "0xc000", *lids).stdout
    wait_for("the tree", lambda: "To ca" in trace())
    spine, = re.findall('"(sw000[45])"', trace())
    fabric.cable("Unlink", spine)
    sm.settle()
    assert "To ca" in trace() and spine not in trace()


def test_once_configures_and_exits(ibsim):
    fabric = ibsim("tree2 4")
    assert Manager(fabric, "--once").process.wait(30) == 0
    assert fabric.check()["sound"]


def test_a_port_that_does_not_exist_is_refused_with_those_that_do(ibsim):
    sm = Manager(ibsim("tree2 4"), "-g", "0x1234")
    assert sm.process.wait(30) == 1
    assert re.search("0x0000000000001234.*ibsim0 port 1", sm.output.read_text())


@pytest.mark.parametrize("shape", ["", "tree2 2"])
def test_the_demo_heals_its_fabric_and_leaves_nothing(build, tmp_path, shape):
    topology = ROOT / "examples/fat-tree.net"
    if shape:
        topology = tmp_path / "own.net"
        text = subprocess.check_output([ROOT / "scripts/make-fabric", *shape.split()])
        topology.write_bytes(text)
    (tmp_path / "tmp").mkdir()
    output = subprocess.check_output(
        ["env", f"PYTHONPATH={ROOT}/tests", f"TMPDIR={tmp_path}/tmp", "/usr/bin/python3", "-B",
         "-m", "lab.demo", build, topology], text=True, timeout=120)
    assert re.search("SUBNET UP.*To ca.*Link down.*Healed.*To ca", output, re.S)
    assert not list((tmp_path / "tmp").iterdir())
