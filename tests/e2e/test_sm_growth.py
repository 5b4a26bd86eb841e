"""Changing a fabric while it runs: sweep off, hold, drain, and links that come back."""

import time

import pytest

from lab import Manager, wait_for
from lab.topologies import generate

pytestmark = pytest.mark.sanitized

# In "tree2 8", sw0000 to sw0007 are leaves with uplinks on ports 5 to 8, and the rest are spines.
NEW_LEAF, NEW_LEAF_GUID = "sw0007", "0x0002c90000000020"


def without_the_new_leaf(ibsim, topology="tree2 8", config=""):
    fabric = ibsim(topology)
    fabric.cable("Unlink", NEW_LEAF)
    return fabric, Manager(fabric, config=f"link_hold_down 0\n{config}").up()


def assert_unmoved(fabric, name):
    verdict = fabric.check("--against", name)
    assert verdict["sound"] and verdict["needless_moves"] == 0
    return verdict


def test_under_hold_the_old_fabric_heals_and_admission_moves_nothing(ibsim):
    fabric, sm = without_the_new_leaf(ibsim)
    sm.ask("hold", "on")
    fabric.cable("ReLink", NEW_LEAF)
    held = sm.ask("held")
    assert [node["type"] for node in held["nodes"]] == ["switch"] + 4 * ["ca"]
    assert held["problems"] == []
    assert "HOLD IS ON: 5 new nodes" in sm.command("status").stdout.splitlines()[0]

    fabric.cable("Unlink", "sw0002", 6)
    fabric.cable("Clear", "node00005 HCA-1")
    fabric.cable("ReLink", "node00005 HCA-1")
    sm.settle()
    during = fabric.check("--save", "during")
    assert (during["hosts"], during["lost_pairs"], during["inactive_ports"]) == (28, 0, 12)
    lids = {guid: lid for guid, lid in fabric.lids().items() if lid}

    sets = sm.counts().sets
    effect = sm.ask("admit", "--dry-run", "all")
    assert (effect["new_lids"], effect["changed_lids"], effect["moved_host_routes"]) == (5, 0, 0)
    assert sm.counts().sets == sets

    sm.ask("admit", "all")
    assert assert_unmoved(fabric, "during")["hosts"] == 32
    assert lids.items() <= fabric.lids().items()
    assert sm.ask("held")["nodes"] == [] and sm.ask("status")["hold"]


def test_a_switch_is_admitted_with_its_hosts_but_a_host_not_without_its_switch(ibsim):
    fabric, sm = without_the_new_leaf(ibsim)
    sm.ask("hold", "on")
    fabric.cable("ReLink", NEW_LEAF)
    assert "nothing named waits" in sm.command("admit", "node00030 HCA-1").stderr
    sm.ask("admit", NEW_LEAF_GUID)
    assert fabric.check()["sound"]


def test_a_new_cable_between_known_switches_waits_but_a_mended_one_does_not(ibsim):
    fabric = ibsim("tree2 8")
    fabric.cable("Unlink", "sw0001", 5)
    sm = Manager(fabric).up()
    fabric.cable("Unlink", "sw0002", 5)
    sm.settle()
    sm.ask("hold", "on")
    fabric.cable("ReLink", "sw0001", 5)
    fabric.cable("ReLink", "sw0002", 5)
    (link,) = sm.ask("held")["links"]
    assert link[0]["description"] == "sw0001"
    sm.ask("hold", "off")
    assert fabric.check()["sound"]


def test_the_cabling_check_names_each_fault(ibsim, tmp_path):
    expected = generate("tree2", "8")
    (tmp_path / "expected.net").write_text(expected)
    lines = expected.splitlines(keepends=True)
    for i, line in enumerate(lines):
        if '"H-0002c90300000078"[1]' in line or '(2c90300000079) \t"S-' in line:
            lines[i] = line.replace("4xEDR", "1xQDR")
    fabric, sm = without_the_new_leaf(ibsim, "".join(lines),
                                      f"expected_topology_file {tmp_path}/expected.net")
    sm.ask("hold", "on")
    fabric.cable("ReLink", NEW_LEAF)
    fabric.cable("Unlink", NEW_LEAF, 7)
    fabric.console(f'Baselid "{fabric.name("node00031 HCA-1")}"[1] 3')
    stray = Manager(fabric, name="stray", host=fabric.name("node00028 HCA-1"))
    stray.wait_for_line("Entering STANDBY state")
    sm.ask("resweep", "heavy")
    problems = "\n".join(sm.ask("held")["problems"])
    for fault in ["is narrow: 1xQDR, where such links usually run at 4xEDR",
                  "fewer uplinks than its peers: 3, where a leaf usually has 4",
                  "shows the duplicate LID 3", "runs a stray subnet manager",
                  'port 7 is cabled to nothing, but "sw0010"']:
        assert fault in problems


@pytest.mark.parametrize("pause", [("hold", "on"), ("sweep", "off")])
def test_after_a_restart_new_equipment_still_waits(ibsim, pause):
    fabric, sm = without_the_new_leaf(ibsim)
    sm.ask(*pause)
    fabric.cable("ReLink", NEW_LEAF)
    sm.stop()
    fabric.cable("Unlink", "sw0003")
    fabric.cable("ReLink", "sw0003")
    sm = Manager(fabric).up()
    status, verdict = sm.ask("status"), fabric.check()
    assert status["hold"] and status["sweep_enabled"] and status["held_nodes"] == 5
    assert (verdict["hosts"], verdict["lost_pairs"]) == (28, 0)
    sm.ask("hold", "off")
    sm.stop()
    assert not Manager(fabric).up().ask("status")["hold"]


def test_the_first_format_of_the_hold_file_opens_and_a_damaged_one_stops_the_start(ibsim):
    fabric = ibsim("tree2 4")
    Manager(fabric).up().stop()
    file = fabric.folder / "sm/tacet-hold.0x0002c90300000005"
    text = ("tacet-hold 1\nhold\ndrain 0x0002c90000000014 0\n"
            "cable 0x0002c90000000004 3 0x0002c90000000014 1\nend\n")
    file.write_text(text[:-10])
    broken = Manager(fabric)
    assert broken.process.wait(30) == 1 and f"{file}:4: damaged" in broken.output.read_text()
    file.write_text(text)
    status = Manager(fabric).up().ask("status")
    assert status["hold"] and status["drained_links"] == 4


def test_no_request_is_sent_while_sweeping_is_off(ibsim):
    fabric = ibsim("tree2 8")
    sm = Manager(fabric, "-s", 1).up()
    sm.ask("sweep", "off")
    requests = sm.counts().requests
    assert "SWEEPING IS OFF" in sm.command("status").stdout.splitlines()[0]
    fabric.cable("Unlink", "sw0003", 6)
    sm.wait_for_line("ignored, because sweeping is off")
    sm.reload("subnet_timeout 17")
    assert "sweeping is off" in sm.command("resweep").stderr
    assert "PathRecord dump" in fabric.run("saquery", "--src-to-dst", "1:2", seconds=20).stdout
    time.sleep(1.3)  # past the sweep interval
    assert sm.counts().requests == requests and not fabric.check()["sound"]
    sm.ask("sweep", "on")
    assert fabric.check()["sound"]


def tables_of(fabric):
    fabric.check("--save", "tables")
    return (fabric.folder / "tables").read_bytes()


@pytest.mark.parametrize("place", [("sw0009",), ("sw0002", 6), ("sw0002:6",)])
def test_what_is_drained_can_be_pulled_unnoticed_and_undraining_restores_all(ibsim, place):
    fabric = ibsim("tree2 8")
    sm = Manager(fabric, config="link_hold_down 0").up()
    original = tables_of(fabric)
    assert sm.ask("drain", *place)["host_pairs_left"] == 0
    fabric.check("--save", "drained")
    pulled = ("sw0009",) if place == ("sw0009",) else ("sw0002", 6)
    fabric.cable("Unlink", *pulled)
    sm.settle()
    assert assert_unmoved(fabric, "drained")["forced_moves"] == 0
    fabric.cable("ReLink", *pulled)
    sm.settle()
    assert len(sm.ask("drain")["drained"]) == 1
    sm.ask("undrain", *place)
    assert tables_of(fabric) == original


def test_draining_never_cuts_hosts_off_and_says_so(ibsim):
    fabric = ibsim("tree2 8")
    sm = Manager(fabric).up()
    assert "have no other way" in sm.command("drain", "sw0002").stdout
    assert fabric.check()["sound"]
    assert "no link to another switch" in sm.command("drain", "sw0002", 1).stderr


def test_a_mended_link_gets_its_routes_back_after_the_hold_down(ibsim):
    fabric = ibsim("tree3 4 4")
    sm = Manager(fabric, config="link_hold_down 1").up()
    original = tables_of(fabric)
    fabric.cable("Unlink", "sw0005", 3)
    sm.settle()
    mended_at = time.monotonic()
    fabric.cable("ReLink", "sw0005", 3)
    wait_for("the routes' return", lambda: tables_of(fabric) == original)
    assert time.monotonic() - mended_at >= 1


def test_a_flapping_link_moves_routes_once_and_is_named_once(ibsim):
    fabric = ibsim("tree2 8")
    sm = Manager(fabric, config="link_hold_down 30").up()
    blocks = set()
    for verb in 8 * ["Unlink", "ReLink"]:
        fabric.cable(verb, "sw0002", 6)
        sm.settle()
        blocks.add(sm.counts().table_blocks)
    assert len(blocks) == 1 and fabric.check()["sound"]
    assert sm.log.count("flapping") == 1 and sm.log.count("Link down") == 3
    assert sm.ask("status")["resting_links"] == 1


def test_admitted_spines_move_nothing_even_if_the_hold_ends_at_once(ibsim):
    fabric = ibsim("tree2 8")
    for spine in "sw0010", "sw0011":
        fabric.cable("Unlink", spine)
    sm = Manager(fabric).up()
    fabric.check("--save", "before")
    sm.ask("hold", "on")
    for spine in "sw0010", "sw0011":
        fabric.cable("ReLink", spine)
    sm.ask("admit", "all")
    sm.ask("hold", "off")
    assert sm.ask("status")["resting_links"] == 0
    assert_unmoved(fabric, "before")
    assert "16 links are held" in sm.log and "fall from 56 to 28" in sm.log
    sm.ask("reroute")
    assert fabric.check()["busiest_link"] == 28
