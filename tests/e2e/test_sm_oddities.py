"""Fabrics and events that are unusual, yet must be ordinary to the manager."""

import re

import pytest

from lab import Manager, wait_for

pytestmark = pytest.mark.sanitized


def net(*links):
    """ibsim's short form, from links like "H1:1 S1:3". The manager runs on the first node."""
    nodes = {}
    for link in links:
        ends = [end.split(":") for end in link.split()]
        for (name, port), (peer, peer_port) in ends, ends[::-1]:
            nodes.setdefault(name, []).append(f'[{port}] "{peer}"[{peer_port}]\n')
    return "\n".join(f'{"Switch 8" if name[0] == "S" else "Ca 2"} "{name}"\n{"".join(lines)}'
                     for name, lines in nodes.items())


def test_two_hosts_back_to_back(ibsim):
    fabric = ibsim(net("H1:1 H2:1"))
    sm = Manager(fabric).up()
    for path in "0", "0,1":
        assert "Active" in fabric.run("smpquery", "-D", "portinfo", path, 1).stdout
    assert re.search(r"dlid\.+2", fabric.run("saquery", "--src-to-dst", "1:2", seconds=20).stdout)
    fabric.console('Clear "H2"', 'Link "H1"[1] "H2"[1]')
    wait_for("the host's return", lambda: sm.command("resweep", "light").returncode == 0)
    port_info = fabric.run("smpquery", "-D", "portinfo", "0,1", 1).stdout
    assert re.search(r"Lid:\.+2\n.*Active", port_info, re.S)


@pytest.mark.parametrize("links, n_hosts", [
    (["H1:1 S1:1", "H1:2 S2:1", "H2:1 S1:2", "H2:2 S1:3", "H3:2 S2:2", "S1:8 S2:8"], 5),
    (["H1:1 S1:1", "H2:1 S1:2", "S1:3 S1:4", "S1:5 S2:1", "S2:2 S2:3"], 2),
    (["S1:1 S2:1", "S1:2 S2:2", "H1:1 S1:3", "H2:1 S2:3"], 2),
], ids=["dual ports", "loop-back cables", "manager on a switch"])
def test_unusual_cabling(ibsim, links, n_hosts):
    fabric = ibsim(net(*links))
    Manager(fabric).up()
    verdict = fabric.check()
    assert verdict["sound"] and verdict["hosts"] == n_hosts


def test_a_host_does_not_forward_to_another_subnet(ibsim):
    fabric = ibsim(net("H1:1 S1:1", "H2:1 S1:2", "H2:2 S2:1", "H3:1 S2:2"))
    assert Manager(fabric).up().ask("status")["switches"] == 1
    assert "Initialize" in fabric.run("smpquery", "-D", "portinfo", "0,1", 1, host="H3").stdout


def state_of(fabric, path, port):
    port_info = fabric.run("smpquery", "-D", "portinfo", path, port).stdout
    return re.search(r"LinkState:\.+(\w+)", port_info)[1]


@pytest.mark.parametrize("original, clone", [("H2", "H3"), ("S2", "S3")])
def test_a_clone_stays_in_init_and_is_named_once(ibsim, original, clone):
    links = ["H1:1 S1:1", "H2:1 S1:2", "H3:1 S1:3", "S2:1 S1:4", "S3:1 S1:5"]
    text = net(*links)
    for number, name in enumerate([original, clone]):
        kind = "switchguid" if name[0] == "S" else "caguid"
        text = re.sub(f'^(.* "{name}")$', rf"{kind}=0x{number + 7}000\n\1", text, flags=re.M)
    fabric = ibsim(text)
    fabric.cable("Unlink", clone)
    sm = Manager(fabric).up()
    fabric.console(f'Guid "{clone}" 0x7000')
    fabric.cable("ReLink", clone)
    sm.wait_for_line("duplicate GUID")
    for _ in range(3):
        sm.ask("resweep", "heavy")
    port = 2 if original == "H2" else 4
    assert [state_of(fabric, "0,1", n) for n in (port, port + 1)] == ["Active", "Initialize"]
    assert sm.log.count("duplicate GUID") == 1
    assert "duplicate GUID" in sm.ask("status")["troubles"][0]


@pytest.mark.parametrize("fault", ['"H2"[1] 100', '"H2"[1] 100 21', '"S2" 100', '"S2" 100 25'],
                         ids=["host", "host's PortInfo", "switch", "switch's table"])
def test_a_silent_node_is_left_out_until_it_answers(ibsim, fault):
    fabric = ibsim(net("H1:1 S1:1", "H2:1 S1:2", "H3:1 S1:3", "S2:1 S1:4", "H4:1 S2:2"))
    fabric.console(f"Error {fault}")
    sm = Manager(fabric).up()
    sm.wait_for_line("The node")
    assert state_of(fabric, "0,1", 3) == "Active"
    assert state_of(fabric, "0,1", 2 if "H2" in fault else 4) == "Initialize"
    fabric.console(f"Error {fault.replace(' 100', ' 0')}")
    wait_for("the node's return", lambda: fabric.check()["sound"])
    assert sm.log.count("The node") == 1


def test_the_managers_own_cable_is_pulled_and_put_back(ibsim):
    fabric = ibsim("tree2 6")
    sm = Manager(fabric, "-s", 1).up()
    lids, blocks = fabric.lids(), sm.counts().table_blocks
    fabric.cable("Unlink", "node00000 HCA-1")
    sm.wait_for_line("SM port is down")
    assert sm.ask("status")["state"] == "DISCOVERING"
    fabric.cable("ReLink", "node00000 HCA-1")
    sm.wait_for_line("SUBNET UP", 2)
    assert fabric.check()["sound"] and fabric.lids() == lids
    assert sm.counts().table_blocks == blocks and sm.log.count("SM port is down") == 1


def test_a_host_reboot_keeps_its_lid_and_moves_nothing(ibsim):
    fabric = ibsim("tree2 6")
    sm = Manager(fabric).up()
    lids, blocks = fabric.lids(), sm.counts().table_blocks
    fabric.cable("Clear", "node00007 HCA-1")
    sm.settle()
    fabric.cable("ReLink", "node00007 HCA-1")
    sm.settle()
    assert fabric.check()["sound"] and fabric.lids() == lids
    assert sm.counts().table_blocks == blocks


def test_swapped_cables_are_followed(ibsim):
    fabric = ibsim(net("H1:1 S1:1", "H2:1 S1:2", "S1:8 S2:8", "H3:1 S2:1"))
    sm = Manager(fabric, config="sweep_on_trap FALSE").up()
    lids = fabric.lids()
    fabric.console('Unlink "H2"', 'Unlink "S2"[8]', 'Link "S1"[8] "H2"[1]', 'Link "S1"[2] "S2"[7]')
    sm.settle()
    assert fabric.check()["sound"] and fabric.lids() == lids


def test_a_description_cannot_forge_a_log_line_or_steer_a_terminal(ibsim):
    fabric = ibsim(ibsim("tree2 4").text.replace("node00003", "\x1b[2J%n\udcff"))
    sm = Manager(fabric).up()
    assert "\\x1b[2J%n\ufffd" in sm.command("querylid", 4).stdout
    fabric.cable("Unlink", "sw0001", 2)
    sm.settle()
    assert "\\x1b[2J%n" in sm.log and "\x1b" not in sm.log


@pytest.mark.parametrize("master", ["tacet-sm", "opensm"])
def test_a_second_manager_stands_by_writes_nothing_and_takes_over(ibsim, master):
    fabric = ibsim("tree2 4")
    first = Manager(fabric, "-p", 5, program=master).up()
    lids = fabric.lids()
    second = Manager(fabric, name="second", host=fabric.name("node00005 HCA-1"),
                     config="sminfo_polling_timeout 50")
    second.wait_for_line("Entering STANDBY state")
    # It shows itself to OpenSM only once it has learnt the multicast groups.
    wait_for("STANDBY in SMInfo", lambda: "SMINFO_STANDBY" in fabric.run(
        "sminfo", lids[0x0002C90300000019], seconds=20).stdout)
    before = second.counts().requests
    wait_for("some polls", lambda: second.counts().requests > before + 8)
    assert second.counts().sets == 0 and "MASTER" not in second.log

    first.process.kill()
    first.process.wait()
    fabric.cable("Clear", "node00002 HCA-1")
    second.wait_up()
    assert f"0x0002c9030000000d {lids[0x0002C9030000000D]:#06x}" in next(
        second.folder.glob("tacet-lids.*")).read_text()
    fabric.cable("ReLink", "node00002 HCA-1")
    second.settle()
    assert fabric.check()["sound"] and fabric.lids() == lids


@pytest.mark.parametrize("master", ["tacet-sm", "opensm"])
def test_a_better_manager_is_handed_the_fabric_and_hands_it_back(ibsim, master):
    fabric = ibsim("tree2 4")
    first = Manager(fabric, "-p", 5, program=master).up()
    second = Manager(fabric, "-p", 9, name="second", host=fabric.name("node00005 HCA-1")).up()
    first.wait_for_line("Entering STANDBY state")
    assert "priority 9 state 3" in fabric.run("sminfo", seconds=20).stdout
    count = first.log.count("SUBNET UP")
    second.ask("priority", 1)
    first.wait_for_line("SUBNET UP", count + 1)
    wait_for("a poll of the new master", lambda: "MASTER" in second.command("status").stdout)
    assert second.ask("status")["state"] == "STANDBY"


def test_an_inactive_manager_sends_nothing(ibsim):
    fabric = ibsim("tree2 4")
    Manager(fabric, "-p", 5).up()
    second = Manager(fabric, "-I", name="second", host=fabric.name("node00005 HCA-1"))
    wait_for("its answer", lambda: "SMINFO_NOTACT" in fabric.run("sminfo", 6, seconds=20).stdout)
    assert second.counts().requests == 0
