"""The field's own tools. Whatever passes against OpenSM must pass against tacet-sm.

The heavy runs put the same checks to OpenSM, so that none asks for more or less than it gives.
"""

import re
import signal

import pytest

from lab import Manager, wait_for
from lab.topologies import generate
from lab.ibdmchk import ibdmchk
from model.harness import OSMTEST, PEERS, model_fabric

HOST = "node00005 HCA-1"
BROADCAST = "ff12:401b:ffff::ffff:ffff"
PROGRAMS = ["tacet-sm", pytest.param("opensm", marks=pytest.mark.heavy)]

# Each name in braces is a LID, or a GID, of the fabric under test.
TOOLS = {
    "saquery CPI": r"SA ClassPortInfo:",
    "saquery NR {switch}": r"NodeRecord dump:",
    "saquery PIR {switch}/1": r"PortInfoRecord dump:",
    "saquery SWIR {switch}": r"SwitchInfoRecord dump:",
    "saquery SMIR {sm}": r"SMInfoRecord dump:",
    "saquery LR {switch}/1": r"LinkRecord dump:",
    "saquery GIR {a}/0": r"GUIDInfo Record dump:",
    "saquery LFTR {switch}/0": r"LFT Record dump:",
    "saquery SL2VL {switch}/1/2": r"SL2VLTableRecord dump:",
    "saquery VLAR {switch}/1/1": r"VLArbTableRecord dump:",
    "saquery PKTR {a}/1/0 --smkey 1": r"PKeyTableRecord dump:",
    "saquery --src-to-dst {a}:{b}": r"PathRecord dump:",
    "saquery --sgid-to-dgid {a_gid}-{b_gid}": r"PathRecord dump:",
    f"saquery MCMR --mgid {BROADCAST}": r"mlid\.+0xc000\s+mtu\.+0x84.*rate\.+0x83",
    "saquery -g": BROADCAST,
    "saquery -m --smkey 1": r"PortGid\.+fe80::",
    "saquery -s": r"IsSM ports\s+PortInfoRecord dump:",
    "saquery MFTR {switch}": r"MFT Record dump:.*0xc000\s+0x(?!0000)",
    "saquery SR": r"\A\Z",
    "saquery IIR": r"\A\Z",
    "sminfo": r"state 3 SMINFO_MASTER",
    "ibtracert {a} {b}": r"To ca",
    "ibtracert -m 0xc000 {a} {b}": r"To ca",
    "ibroute {switch}": r"[1-9]\d* valid lids dumped",
    "ibroute -M {switch}": r"0xc000 .*x.*valid mlids dumped",
    "dump_fts": r"[1-9]\d* valid lids dumped",
    "perfquery {switch} 1": r"Port counters",
    "perfquery -x {switch} 1": r"Port extended counters",
    "ibqueryerrors": r"0 bad nodes found",
    "ibnetdiscover": HOST,
    "iblinkinfo": r"Active/\s*LinkUp",
    "smpquery pkeys {a}": r"0xffff",
    "smpquery sl2vl {switch} 1": r"SL2VL table",
    "smpquery vlarb {switch} 1": r"VLArbitration tables",
}


def osmtest(fabric, flow, host=HOST):
    result = fabric.run(OSMTEST, "-l", "osmtest.log", "-f", *flow.split(), host=host, seconds=100)
    assert result.returncode == 0 and '" PASS' in result.stdout, \
        (fabric.folder / "osmtest.log").read_text(errors="replace")[-3000:]


def with_two_members(ibsim, program, *flags):
    """osmtest joins the broadcast group, and never leaves it."""
    fabric = ibsim("tree2 6")
    sm = Manager(fabric, *flags, program=program).up()
    hosts = [HOST, "node00012 HCA-1"]
    for host in hosts:
        osmtest(fabric, "c", host)
        osmtest(fabric, "m -M2", host)
    return fabric, sm, hosts


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_stock_tools_work_on_ibsim(ibsim, program):
    fabric, _, hosts = with_two_members(ibsim, program)
    for flow in "qet":
        osmtest(fabric, flow)
    places = {"sm": re.findall(r"sm lid (\d+)", fabric.run("sminfo").stdout)[0]}
    for name, host in zip("ab", hosts):
        address = fabric.run("ibaddr", host=host).stdout
        gid, lid = re.findall(r"GID (\S+) LID start (\w+)", address)[0]
        places |= {name: int(lid, 16), f"{name}_gid": gid}
    places["switch"] = next(far.lid for near, far in fabric.links() if near.lid == places["a"])

    failures = []
    for command, success in TOOLS.items():
        result = fabric.run(*command.format(**places).split(), host=HOST, seconds=20)
        if result.returncode or not re.search(success, result.stdout, re.S):
            failures.append(f"{command}: {result.stdout[-300:]}{result.stderr[-300:]}")
    assert not failures, "\n".join(failures)
    untrusted = fabric.run("saquery", "PKTR", f"{places['a']}/1/0", host=HOST, seconds=20)
    assert untrusted.returncode == 5 and "SA_ERR_REQ_INVALID" in untrusted.stderr


@pytest.mark.heavy
@pytest.mark.parametrize("flow", ["m -M4", "f -s1", "f -s2", "f -s3", "f -s4"])
def test_osmtests_long_flows_pass_on_ibsim(ibsim, flow):
    """ibsim cuts the inventory to its first node, and -s3 spins for ever unless that is a host."""
    fabric = ibsim(generate("tree2", "6").replace("2c903", "1c903"))
    Manager(fabric).up()
    osmtest(fabric, "c")
    osmtest(fabric, flow)


@pytest.mark.parametrize("flows", [
    pytest.param("v,q,e,t,m -M1,m -M2", marks=pytest.mark.sanitized),
    *(pytest.param(flows, marks=pytest.mark.heavy)
      for flows in ["a", "m -M3", "m -M4", "f -s1,f -s2,f -s3", "f -s4"])])
def test_every_osmtest_flow_passes_on_the_model(build, tmp_path, flows):
    """Flow a includes s, which waits 10 s for leases to end."""
    (tmp_path / "tree.topo").write_text(generate("tree2", "4"))
    with model_fabric(build, tmp_path / "tree.topo") as fabric, \
            fabric.manager(build / "bin" / "tacet-sm") as sm:
        sm.wait_for_line("SUBNET UP")
        for flow in ["c", *flows.split(",")]:
            assert '" PASS' in fabric.run(OSMTEST, "-f", *flow.split(), node=HOST)


@pytest.mark.parametrize("program", PROGRAMS)
def test_ibdmchk_finds_the_multicast_tree_sound(ibsim, program):
    _, sm, _ = with_two_members(ibsim, program, "-D", "0x43")
    trees = sm.folder / "opensm.mcfdbs"
    wait_for("the tree", lambda: trees.exists() and trees.read_text().count("0xC000") == 3)
    sm.stop()
    output = ibdmchk(sm.folder, "-M")
    assert re.search(r"Group:0xC000 has:3 switches and:2 ", output), output
    assert f"Scanned:{18 * 17} CA to CA paths" in output


def test_the_console_lists_groups_and_their_members(ibsim):
    _, sm, hosts = with_two_members(ibsim, "tacet-sm")
    group, = sm.ask("groups", BROADCAST)["groups"]
    assert (group["mlid"], group["mtu"], group["from_policy"]) == (0xC000, 2048, True)
    assert [member["description"] for member in group["members"]] == hosts
    assert sm.command("groups", "0xc000").stdout.count(" full  node") == 2
    assert "there is no group" in sm.command("groups", "ff12::9").stderr
    assert "expected all, an MLID or an MGID" in sm.command("groups", "everyone").stderr


def test_each_manager_loads_the_others_dump(ibsim, tmp_path):
    seed = PEERS.parents[1] / "tests/fuzz/seeds/sa_dump/all-kinds.dump"
    fabric = ibsim("tree2 6")
    Manager(fabric).up().stop()  # a port that is found in Init is in no group
    host = next(end for end, _ in fabric.links() if end.kind == "CA")
    dump = tmp_path / "first.dump"
    dump.write_text(seed.read_text().replace("0x0000000000100001", f"{host.guid:#018x}")
                    .replace("it's a ", "").replace("0xc005", "0xc000"))
    for turn, program in enumerate(["tacet-sm", "opensm", "tacet-sm"]):
        sm = Manager(fabric, "-S", dump, program=program, name=f"sm{turn}",
                     config=f"sa_db_dump TRUE\ndump_files_dir {fabric.folder}/sm{turn}\n").up()
        if program == "opensm":  # which writes only after a change, as a sweep ends
            osmtest(fabric, "c")
            osmtest(fabric, "m -M2")
            sm.process.send_signal(signal.SIGHUP)
        dump = sm.folder / "opensm-sa.dump"
        wait_for("the dump", dump.exists)
        if turn < 2:
            sm.stop()
    assert dump.stat().st_mode & 0o077 == 0
    service, = sm.ask("services")["services"]
    assert (service["name"], service["has_key"], service["lease_seconds"]) == ("store", True, None)
    assert "0102030405060708" not in sm.command("services").stdout + sm.log
    subscription, = sm.ask("subscriptions")["subscriptions"]
    assert (subscription["trap"], subscription["qp"]) == (64, 77)
    assert [row["guid"] for row in sm.ask("aliases")["aliases"]] == ["0x0014050000000001"]
    members = sm.ask("groups", BROADCAST)["groups"][0]["members"]
    assert len(members) == 2 and f"{host.guid:#018x}" in [member["guid"] for member in members]
