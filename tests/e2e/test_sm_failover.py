"""Two managers on ibsim: takeovers, handovers and restarts, with tacet and with Debian's OpenSM."""

import re
import resource
import signal
import subprocess

import pytest

from lab import Manager, wait_for

pytestmark = pytest.mark.sanitized

# In "tree2 4", sw0000 to sw0003 are leaves with uplinks on ports 3 and 4, and the rest are spines.
SECOND_HOST = "node00005 HCA-1"
NEW_LEAF = "sw0003"


def second_manager(fabric, *flags, **options):
    return Manager(fabric, *flags, name="second", host=fabric.name(SECOND_HOST), **options)


def standby_of(master, **options):
    """Returns once the master knows of it."""
    standby = second_manager(master.fabric, **options)
    standby.wait_for_line("Entering STANDBY state")
    if master.program == "tacet-sm":
        master.wait_for_standby()
    return standby


def end(manager, how):
    manager.process.send_signal(how)
    assert manager.process.wait(30) == (0 if how == signal.SIGTERM else -how)


def join(fabric, host, group):
    """Joins or creates a group, and returns its MLID. Hosts go by their number."""
    guid = 0x0002C90300000005 + 4 * host
    header = "010302020000000000000000000000010038000000000000" + "00" * 24 + f"{0x130C7:016x}"
    record = (f"ff12{group:028x}fe80000000000000{guid:016x}00000b1b00000000ffff" + "00" * 6 + "01")
    sm_lid = re.findall(r"sm lid (\d+)", fabric.run("sminfo").stdout)[0]
    reply = fabric.run(fabric.build / "helpers/ask-sa", sm_lid, header + record,
                       host=fabric.name(f"node{host:05} HCA-1")).stdout
    assert reply[6:12] == "810000"
    return int(reply[184:188], 16)


def multicast_passes(fabric, mlid, *hosts):
    lids = fabric.lids()
    ends = [lids[0x0002C90300000005 + 4 * host] for host in hosts]
    return "To ca" in fabric.run("ibtracert", "-m", hex(mlid), *ends).stdout


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_a_standby_takes_over_after_repairs_and_writes_no_table(ibsim, how):
    fabric = ibsim("tree2 8")
    master = Manager(fabric, "-p", 5, config="link_hold_down 0").up()
    standby = standby_of(master)
    for verb, *place in [("Unlink", "sw0000", 5), ("Unlink", "sw0009"), ("ReLink", "sw0000", 5),
                         ("Unlink", "sw0002", 7), ("Clear", "node00010 HCA-1")]:
        fabric.cable(verb, *place)
        master.settle()
    master.wait_for_standby()
    lids = fabric.lids()
    assert standby.counts().sets == 0
    end(master, how)
    standby.wait_up()
    assert ("Handed the fabric" in master.log) == (how == signal.SIGTERM)
    assert standby.counts().table_blocks == 0
    assert fabric.check()["sound"] and fabric.lids() == lids


def test_the_hold_drains_groups_and_absent_lids_reach_another_state_folder(ibsim):
    fabric = ibsim("tree2 4")
    fabric.cable("Unlink", NEW_LEAF)
    master = Manager(fabric, "-p", 5).up()
    standby = standby_of(master)
    fabric.cable("Unlink", "node00002 HCA-1")
    lids = fabric.lids()
    mlids = [join(fabric, host, group) for group in (7, 3) for host in (1, 4)]
    assert "Warning" not in master.command("hold", "on").stdout
    master.ask("drain", "sw0004")
    fabric.cable("ReLink", NEW_LEAF)
    master.wait_for_standby()
    end(master, signal.SIGKILL)

    status = standby.up().ask("status")
    assert (status["hold"], status["held_nodes"], status["drained_links"]) == (True, 3, 3)
    assert standby.counts().table_blocks == 0
    assert multicast_passes(fabric, mlids[0], 1, 4) and join(fabric, 0, 3) == mlids[2]
    fabric.cable("Clear", "node00002 HCA-1")
    fabric.cable("ReLink", "node00002 HCA-1")
    standby.settle()
    assert fabric.lids()[0x0002C9030000000D] == 3 and lids.items() <= fabric.lids().items()


def test_a_master_that_was_frozen_wakes_and_writes_nothing(ibsim):
    fabric = ibsim("tree2 4")
    first = Manager(fabric).up()
    second = standby_of(first)
    first.process.send_signal(signal.SIGSTOP)
    fabric.cable("Unlink", "sw0001", 3)
    second.wait_up()
    second.ask("priority", 9)
    n_sets = first.counts().sets
    first.process.send_signal(signal.SIGCONT)
    first.wait_for_line("Entering STANDBY state")
    assert first.counts().sets == n_sets and "did not run" in first.log
    assert fabric.check()["sound"]


@pytest.mark.parametrize("damage", ["none", "truncated", "zeroed", "stale"])
def test_a_restart_renumbers_nothing_and_writes_no_table(ibsim, damage):
    fabric = ibsim("tree2 4")
    first = Manager(fabric).up()
    lids = fabric.lids()
    first.stop()
    file, = first.folder.glob("tacet-lids.*")
    text = file.read_text()
    rows = [line.split(" ", 1) for line in text.splitlines()[1:]]
    shifted = "".join(f"{row[0]} {other[1]}\n" for row, other in zip(rows, rows[1:] + rows[:1]))
    file.write_text({"truncated": text[:len(text) // 2], "zeroed": "\0" * len(text),
                     "stale": shifted}.get(damage, text))
    again = Manager(fabric).up()
    assert again.counts().table_blocks == 0 and fabric.lids() == lids


def test_saved_groups_are_dropped_if_another_manager_has_been_master_since(ibsim):
    fabric = ibsim("tree2 4")
    first = Manager(fabric).up()
    join(fabric, 1, 7)
    first.stop()

    def has_the_group():
        return "ff12::7" in fabric.run("saquery", "MCMR", "--mgid", "ff12::7").stdout
    again = Manager(fabric).up()
    assert has_the_group()
    again.stop()
    second_manager(fabric).up().stop()
    assert "groups and services are dropped" in Manager(fabric).up().log and not has_the_group()


def test_a_disk_that_takes_no_more_costs_no_lid_and_no_file(ibsim):
    fabric = ibsim("tree2 4")
    fabric.cable("Unlink", NEW_LEAF)
    sm = Manager(fabric, "-f", "stdout", stdout=subprocess.PIPE)
    wait_for("the fabric", lambda: sm.command("resweep").returncode == 0)
    file, = sm.folder.glob("tacet-lids.*")
    saved, lids = file.read_text(), fabric.lids()
    resource.prlimit(sm.process.pid, resource.RLIMIT_FSIZE, (len(saved), len(saved)))
    fabric.cable("ReLink", NEW_LEAF)
    sm.settle()
    assert lids.items() < fabric.lids().items() and file.read_text() == saved
    lids = fabric.lids()
    assert sm.stop() == 0 and b"The LIDs are not saved" in sm.process.stdout.read()
    assert Manager(fabric).up().counts().table_blocks == 0 and fabric.lids() == lids


def test_opensm_hands_over_its_routes_and_mlids_and_gets_the_fabric_back(ibsim):
    fabric = ibsim("tree2 8")
    opensm = Manager(fabric, "-p", 5, "-R", "ftree", program="opensm").up()
    mlids = [join(fabric, host, group) for group in (7, 3) for host in (1, 20)]
    wait_for("the tree", lambda: multicast_passes(fabric, mlids[2], 1, 20))
    lids = fabric.lids()
    fabric.check("--save", "opensm")

    tacet = second_manager(fabric, "-p", 9).up()
    opensm.wait_for_line("Entering STANDBY state")
    verdict = fabric.check("--against", "opensm")
    assert verdict["sound"] and verdict["needless_moves"] == verdict["forced_moves"] == 0
    assert multicast_passes(fabric, mlids[2], 1, 20) and join(fabric, 1, 3) == mlids[2]
    assert "shares no hold" in tacet.command("hold", "on").stdout

    end(tacet, signal.SIGTERM)
    opensm.wait_for_line("SUBNET UP", 2)
    assert "Handed the fabric" in tacet.log and fabric.lids() == lids


def test_a_better_opensm_that_starts_later_is_handed_the_fabric(ibsim):
    fabric = ibsim("tree2 4")
    tacet = Manager(fabric, "-p", 5).up()
    lids = fabric.lids()
    opensm = second_manager(fabric, "-p", 9, program="opensm").up()
    tacet.wait_for_line("Entering STANDBY state")
    end(opensm, signal.SIGKILL)
    tacet.wait_for_line("SUBNET UP", 2)
    assert fabric.check()["sound"] and fabric.lids() == lids


@pytest.mark.parametrize("topology, engine, lanes, says", [
    ("tree3 6 4 --scramble", "ftree", 8, "Adopted the switches' tables: 0 routes to hosts"),
    ("tree3 6 4", "minhop", 8, " 0 routes to hosts"),
    ("torus 6 1 1 2", "updn", 1, " 0 routes to hosts"),
    ("torus 6 1 1 2", "minhop", 8, "a credit loop; mending"),
    ("torus 6 1 1 2", "minhop", 1, "a credit loop; mending")])
def test_opensms_host_routes_stay_unless_they_loop(ibsim, tmp_path, topology, engine, lanes, says):
    fabric = ibsim(topology)
    config = "max_op_vls 1" if lanes == 1 else ""
    (tmp_path / "roots").write_text(re.findall(r"switchguid=(0x\w+)", fabric.text)[0])
    roots = ["-a", tmp_path / "roots"] if engine == "updn" else []
    opensm = Manager(fabric, "-R", engine, *roots, program="opensm", config=config).up()
    before = fabric.check("--save", "opensm")
    assert before["lost_pairs"] == 0 and (before["credit_loop"] or "loop" not in says)
    end(opensm, signal.SIGKILL)
    tacet = second_manager(fabric, config=config).up()
    verdict = fabric.check("--against", "opensm")
    assert says in tacet.log and verdict["sound"]
    assert (verdict["needless_moves"] > 0) == ("mending" in says)
