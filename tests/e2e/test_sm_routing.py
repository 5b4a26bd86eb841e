"""The engines in a running manager, judged by what the switches then hold."""

import pytest

from lab import Manager, wait_for

FIRST_SWITCH = 0x0002C90000000004


def torus_file(fabric, x, y, z):
    """make-fabric numbers a torus's switches with z counting fastest."""
    links = "".join(f"{axis}p_link {FIRST_SWITCH:#x} {FIRST_SWITCH + 4 * stride:#x}\n"
                    for axis, stride, size in zip("xyz", (y * z, z, 1), (x, y, z)) if size > 1)
    (fabric.folder / "torus.conf").write_text(f"torus {x} {y} {z}\n{links}")
    return fabric.folder / "torus.conf"


@pytest.mark.sanitized
def test_a_graph_needs_no_sl_and_a_restart_moves_nothing(ibsim):
    fabric = ibsim("torus 7 5 1 1 --scramble")
    sm = Manager(fabric).up()
    assert "The graph engine routes, on 8 virtual lanes: " in sm.log
    verdict = fabric.check("--save", "tables")
    assert verdict["sound"] and verdict["needs"] == "lanes"
    fabric.console('Unlink "{}"[{}]'.format(*fabric.trunks()[7]))
    sm.settle()
    verdict = fabric.check("--against", "tables")
    assert verdict["sound"] and verdict["forced_moves"] and not verdict["needless_moves"]
    sm.stop()
    again = Manager(fabric).up()
    assert "graph tables configured" in again.log and again.counts().table_blocks == 0


def test_one_lane_is_enough(ibsim):
    fabric = ibsim("dragonfly 3 2 1")
    Manager(fabric, config="max_op_vls 1").up()
    verdict = fabric.check()
    assert verdict["sound"] and verdict["needs"] == "nothing"


@pytest.mark.sanitized
def test_a_torus_file_gives_torus_2qos_routes_and_a_reload_changes_the_engine(ibsim):
    fabric, theirs = ibsim("torus 6 5 1 2"), ibsim("torus 6 5 1 2")
    Manager(theirs, "-Q", "-R", "torus-2QoS", "--torus_config", torus_file(theirs, 6, 5, 1),
            program="opensm").up()
    sm = Manager(fabric).up()
    sm.reload(f"routing_engine torus-2QoS\ntorus_config {torus_file(fabric, 6, 5, 1)}")
    sm.wait_for_line("grid tables configured")
    verdict, peer = fabric.check(), theirs.check()
    assert verdict["sound"] and verdict["needs"] == peer["needs"] == "service levels"
    assert verdict["bandwidth"] == peer["bandwidth"]
    sm.reload("routing_engine nue")
    sm.wait_for_line("graph tables configured", count=2)
    assert fabric.check()["needs"] == "lanes"


@pytest.mark.sanitized
def test_rebalance_mends_the_balance_of_adopted_tables(ibsim):
    fabric = ibsim("tree3 6 6 --cut 0.05 --scramble")
    Manager(fabric, "-R", "updn", program="opensm").up().stop()
    sm = Manager(fabric).up()
    before = fabric.check()["busiest_link"]
    assert sm.ask("rebalance", 1) | {"busiest_link": 0} == {
        "running": True, "moved": 1, "busiest_link": 0}
    assert not sm.ask("rebalance", "stop")["running"]
    assert sm.command("rebalance", "fast").returncode != 0
    sm.ask("rebalance", 10000)
    wait_for("the end", lambda: not sm.ask("rebalance", "status")["running"])
    verdict = fabric.check()
    assert verdict["sound"] and verdict["busiest_link"] < before / 2
    assert "Rebalancing is done" in sm.log
