"""tacet route, the dump files and the node-name map, against other people's tools."""

import json
import re
import subprocess
from xml.etree import ElementTree

import pytest

from joblab import ROOT, become
from lab import Manager, wait_for
from lab.ibdmchk import ibdmchk
from lab.topologies import generate

EXAMPLE = ROOT / "examples/fat-tree.net"
HOSTILE = '<script>&"\'{} LID:1\\\x1b]0;x\x07\x1b[2J\udcff\uffff]]>\u202e=,#'


@pytest.fixture
def route(build, tmp_path):
    def run(*words, status=0, **options):
        result = subprocess.run([build / "bin/tacet", "route", *map(str, words)], cwd=tmp_path,
                                capture_output=True, text=True, timeout=120, **options)
        assert result.returncode == status, result.stderr + result.stdout
        return json.loads(result.stdout) if "--json" in words else result.stdout + result.stderr
    return run


def saved(path, text):
    path.write_text(text, errors="surrogateescape")
    return path


def dumps_of(manager):
    """Both managers write the LFT dump before they stop, if they have begun."""
    wait_for("the dumps", lambda: (manager.folder / "opensm-lfts.dump").exists())
    manager.stop()
    return manager.folder


def assert_agreement(report, read_back):
    for key in "hosts", "switches", "lost_pairs", "credit_loop", "busiest_link":
        assert report[key] == read_back[key], key
    assert report["bandwidth"] == pytest.approx(read_back["bandwidth"], abs=0.01)


def assert_closed(loop):
    assert len(loop) >= 3
    for cable, onward in zip(loop, loop[1:] + loop[:1]):
        assert cable["to"]["guid"] == onward["from"]["guid"]


@pytest.mark.sanitized
def test_opensms_loop_is_found_in_each_kind_of_dump(ibsim, route, tmp_path):
    fabric = ibsim("torus 5 5 1 2 --scramble")
    sm = Manager(fabric, "-D", "0x43", program="opensm").up()
    read_back = fabric.check()
    scan = saved(tmp_path / "scan", fabric.run("ibnetdiscover").stdout)
    listing = saved(tmp_path / "listing", fabric.run("ibnetdiscover", "-p").stdout)
    fts = saved(tmp_path / "fts", fabric.run("dump_fts").stdout)
    folder, without_lids = dumps_of(sm), fabric.folder / "fabric.net"
    for topology, dump in [(scan, folder / "opensm.fdbs"), (listing, fts),
                           (without_lids, folder / "opensm-lfts.dump")]:
        report = route(topology, "--check", dump, "--json", status=1)
        assert_agreement(report, read_back)
        assert_closed(report["loop"])
    assert "waits for 1 with packets to" in route(scan, "--check", fts, status=1)
    assert "which port has which LID" in route(without_lids, "--check", folder / "opensm.fdbs",
                                               status=2)


def test_the_lid_that_dump_fts_leaves_out_is_not_called_lost(ibsim, route, tmp_path):
    fabric = ibsim("torus 4 1 1 15")
    Manager(fabric, program="opensm").up()
    fts = saved(tmp_path / "fts", fabric.run("dump_fts").stdout)
    report = route("-", "--check", fts, "--json", input=fabric.run("ibnetdiscover").stdout,
                   status=int(fabric.check()["credit_loop"]))
    assert report["lost_pairs"] == report["lost_management"] == 0
    assert report["lid_not_judged"] == (None if "\n0x0040" in fts.read_text() else 64)


@pytest.mark.heavy
def test_the_loop_in_opensms_default_tables_for_janus_is_found(ibsim, route, shared_data):
    topology = shared_data / "fabrics/janus.topo"
    fabric = ibsim(topology.read_text())
    sm = Manager(fabric, "-D", "0x43", program="opensm")
    sm.wait_up(300)
    read_back = fabric.check()
    report = route(topology, "--check", dumps_of(sm) / "opensm-lfts.dump", "--json", status=1)
    assert_agreement(report, read_back)
    assert_closed(report["loop"])


@pytest.mark.sanitized
def test_lanes_and_service_levels_can_break_a_loop(route, tmp_path):
    """A ring routed one way round, whose packets have their own lane if they pass switch 0."""
    n, switch, host = 4, 0x100, 0x200
    ring = saved(tmp_path / "ring", "".join(
        f'switchguid={switch + s:#x}\nSwitch 3 "s{s}" # "s{s}" lid {11 + s}\n'
        f'[1] "s{(s + 1) % n}"[2]\n[3] "h{s}"[1]\n'
        f'caguid={host + 2 * s:#x}\nCa 1 "h{s}"\n[1] "s{s}"[3] # lid {1 + s}\n' for s in range(n)))
    tables = saved(tmp_path / "fdbs", "".join(
        f"dump_ucast_routes: Switch {switch + s:#x}\n"
        + "".join(f"{1 + t:#x} : {3 if s == t else 1}\n" for t in range(n)) for s in range(n)))
    lanes = saved(tmp_path / "slvl", "".join(
        f"{switch + s:#x} {entry} 1 0x01{' 0x00' * 7}\n" for s in range(n) for entry in (2, 3)))
    levels = saved(tmp_path / "psl", "".join(
        f"{host + 2 * s:#x} {1 + t} {int(0 < t < s)}\n" for s in range(n) for t in range(n)))
    audit = [ring, "--check", tables, "--sl2vl", lanes, "--json"]
    assert [cable["vl"] for cable in route(*audit, "--sl", 1, status=1)["loop"]] == [1] * n
    assert route(*audit, "--path-sl", levels)["loop"] == []


@pytest.mark.sanitized
@pytest.mark.parametrize("shape", ["tree3 6 5 --cut 0.05 --scramble", "dragonfly 3 2 2"])
def test_the_dumps_that_it_writes_pass_its_own_audit(route, tmp_path, shape):
    topology = saved(tmp_path / "net", generate(*shape.split()))
    routed = route(topology, "--lmc", 1, "--dump_files_dir", "dumps", "--json")
    lanes = ["--sl2vl", "dumps/opensm-sl2vl.dump"] if routed["lanes"] > 1 else []
    audited = route(topology, "--check", "dumps/opensm-lfts.dump", *lanes, "--json")
    assert_agreement(audited, routed)
    assert audited["loop"] == [] and audited["lost_management"] == 0


def test_opensm_installs_the_tables_that_it_writes(ibsim, route, tmp_path):
    fabric = ibsim("tree3 6 4 --cut 0.05")
    report = route(fabric.folder / "fabric.net", "--lfts", "lfts", "--json")
    sm = Manager(fabric, "-R", "file", "-U", tmp_path / "lfts", program="opensm").up()
    assert "file tables configured" in sm.log
    assert_agreement(report, fabric.check())


@pytest.mark.sanitized
def test_a_fault_and_an_expansion_are_told(route, tmp_path):
    whole = route(EXAMPLE, "--json")
    assert (whole["busiest_link"], whole["lower_bound"], whole["shift_worst"]) == (14, 14, 1)
    link = route(EXAMPLE, "--fail", "sw0000:3", "--json")
    assert link["busiest_link"] == link["lower_bound"] == 28
    assert link["change"]["forced_moves"] == 14 and link["change"]["needless_moves"] == 0
    leaf = route(EXAMPLE, "--fail", "sw0001", "--json")["change"]
    assert [port["description"] for port in leaf["hosts_cut_off"]] == ["node00002 HCA-1",
                                                                       "node00003 HCA-1"]
    host = route(EXAMPLE, "--fail", "node00003", "--fail", "sw0000:1", "--json")
    assert (host["hosts"], host["lost_pairs"], host["busiest_link"]) == (14, 0, 13)
    split = route(EXAMPLE, "--fail", "sw0000[3]", "--fail", "sw0000[4]", "--json", status=1)
    assert split["lost_pairs"] == 16 * 15 - 14 * 13 and split["switches_cut_off"] == 1

    scan = EXAMPLE.read_text()
    new_leaf = 'Switch 4 "new"\n[1] "host"[1]\n[2] "{}"[5]\nCa 1 "host"\n'
    middle = re.search(r'Switch\s+4 "(\S+)"\s+# "sw0008"', scan)
    grown = scan.replace(middle[0], middle[0].replace("4", "5", 1)) + new_leaf.format(middle[1])
    change = route("-", "--against", EXAMPLE, "--json", input=grown)["change"]
    assert (change["switches_added"], change["links_added"], change["hosts_added"]) == (1, 2, 1)
    assert change["lids_changed"] == change["needless_moves"] == 0


@pytest.mark.parametrize("words, message", [
    (["--fail", "sw0000:9"], "has no cable in port 9"),
    (["--fail", "nobody"], 'no node has the GUID or description "nobody"'),
    (["--svg", "net"], "would be overwritten"),
    (["--svg", "new", "--slurm", "new"], "would be overwritten"),
    (["--svg", "absent/map.svg"], "cannot write absent/map.svg"),
    (["--lfts", "/dev/full"], "No space left"),
    (["--check", "net"], "holds no table"),
    (["--sl2vl", "net"], "needs --check"),
    (["-R", "ftre"], "ftre"),
])
def test_a_mistake_is_named(route, tmp_path, words, message):
    saved(tmp_path / "net", EXAMPLE.read_text())
    assert message in route("net", *words, status=2)
    assert (tmp_path / "net").read_text() == EXAMPLE.read_text()


def test_a_fabric_too_long_to_manage_is_refused(route):
    ring = generate("torus", "300", "1", "1", "1")
    assert "over 126 hops apart" in route("-", input=ring, status=2)


@pytest.mark.parametrize("shape, n_lines", [
    ("tree3 6 4", 12 + 4 + 1), ("torus 5 5 3 1", 75 + 25 + 1), ("dragonfly 4 2 2", 36 + 9 + 1)])
def test_slurm_gets_one_hierarchy_of_every_host(route, shape, n_lines):
    text = generate(*shape.split(), "--scramble")
    lines = re.findall(r"SwitchName=(\S+) (\w+)=(\S+)", route("-", "--slurm", "-", input=text))
    held = {name: (key, members) for name, key, members in lines}

    def hosts_under(name):
        key, members = held[name]
        names = [stem + (f"{n:0{len(first)}}" if first else "")
                 for stem, first, last in re.findall(r"([^,[]+)(?:\[(\d+)-(\d+)\])?", members)
                 for n in range(int(first or 0), int(last or 0) + 1)]
        return names if key == "Nodes" else [host for below in names for host in hosts_under(below)]
    assert len(held) == len(lines) == n_lines
    assert sorted(hosts_under(lines[-1][0])) == sorted(set(re.findall(r"node\d+", text)))


@pytest.mark.sanitized
def test_a_hostile_description_stays_text(route, tmp_path):
    text = EXAMPLE.read_text().replace("sw0000", HOSTILE).replace("node00000 HCA-1", HOSTILE)
    saved(tmp_path / "net", text)
    fault = ["net", "--fail", "sw0009", "--fail", "sw0001"]
    said = route(*fault, "--svg", "svg", "--slurm", "slurm", "--dump_files_dir", ".")
    assert "<script>" in said and said.replace("\n", "").isprintable()
    assert "<script>" in json.dumps(route(*fault, "--json"))
    picture = ElementTree.parse(tmp_path / "svg")
    assert {node.tag.split("}")[1] for node in picture.iter()} == {"svg", "g", "path", "rect",
                                                                   "text", "title"}
    assert any("<script>&\"'" in (node.text or "") for node in picture.iter())
    assert re.fullmatch(r"(#[ -~]*\n|SwitchName=[\w.-]+ \w+=[\w.,[\]-]+\n)+",
                        (tmp_path / "slurm").read_text(), re.ASCII)
    ibdmchk(tmp_path, "-a")


@pytest.mark.sanitized
@pytest.mark.threaded
def test_the_manager_keeps_its_dumps_and_names_up_to_date(ibsim, route, tmp_path):
    fabric = ibsim("tree3 6 4 --scramble")
    guid = "0x" + fabric.name("sw0000")[2:]
    names = saved(tmp_path / "names", f'{guid} "rack 1 {{top}}"\n')
    config = f"node_name_map_name {names}\n"
    sm = Manager(fabric, config=config).up()
    links = sm.folder / "opensm-subnet.lst"
    wait_for("the list of links", links.exists)
    assert "{rack 1 \\x7btop\\x7d}" in links.read_text()
    assert not (sm.folder / "opensm.fdbs").exists()

    n_lines = links.read_text().count("\n")
    fabric.console('Unlink "{}"[{}]'.format(*fabric.trunks()[0]))
    sm.settle()
    wait_for("the shorter list", lambda: links.read_text().count("\n") == n_lines - 2)
    saved(names, f'{guid} "renamed"\n')
    sm.reload(config + "log_flags 0x43\n")
    sm.settle()
    assert sm.ask("lidbalance", "renamed")["switches"][0]["guid"] == guid
    saved(names, "nonsense\n")
    assert "names:1: expected a node GUID" in sm.command("reload").stderr

    scan = saved(tmp_path / "scan", sm.command("topology").stdout)
    read_back, folder = fabric.check(), dumps_of(sm)
    assert_agreement(route(scan, "--check", folder / "opensm.fdbs", "--json"), read_back)
    assert f"Scanned:{36 * 35} CA to CA paths" in ibdmchk(folder, "-a")


def test_one_sweep_leaves_all_dumps_and_a_bad_folder_stops_nothing(ibsim, tmp_path):
    fabric = ibsim("tree2 4")
    once = Manager(fabric, "-o", "-D", "0x43", "--dump_files_dir", tmp_path)
    assert once.process.wait(30) == 0
    ibdmchk(tmp_path, "-a")
    assert len((tmp_path / "opensm-updn-roots.dump").read_text().split()) == 2
    assert len((tmp_path / "opensm-ftree-ca-order.dump").read_text().splitlines()) == 8
    sm = Manager(fabric, "--dump_files_dir", tmp_path / "absent",
                 config=f"node_name_map_name {tmp_path}/absent\n").up()
    assert "absent, so nodes go by their descriptions" in sm.log
    sm.wait_for_line("The dump files are out of date: cannot write")


def test_the_saved_topology_is_the_fabric_to_ibsim_too(ibsim):
    def scan(fabric):
        return sorted(re.sub(r"lid \d+|#.*generated.*|enhanced|base", "",
                             fabric.run("ibnetdiscover").stdout).splitlines())
    fabric = ibsim("tree3 4 3 --cut 0.1 --scramble")
    text = Manager(fabric).up().command("topology").stdout
    assert scan(ibsim(text)) == scan(fabric)


RESTART_SLURM = """
cp topology.conf $SLURM_DIR
printf 'TopologyPlugin=topology/tree\\nNodeName=node[00001-00035] NodeAddr=node1' >>$SLURM_CONF
echo " State=FUTURE" >>$SLURM_CONF
scontrol shutdown slurmctld
while [ -s $SLURM_DIR/slurmctld.pid ]; do sleep 0.05; done
slurmctld -D -c -f $SLURM_CONF >log 2>&1 &
until scontrol show topology; do sleep 0.1; done
"""


@pytest.mark.heavy
def test_slurm_reads_its_topology_file(route, tmp_path):
    as_root = become("root")
    if as_root is None:
        pytest.skip("needs root, or sudo without a password")
    text = generate("tree3", "6", "4", "--cut", "0.05").replace("node00000", "node1")
    route("-", "--slurm", "topology.conf", input=text)
    shown = subprocess.run([*as_root, ROOT / "tests/peers/with-slurm", "bash", "-c",
                                             RESTART_SLURM], cwd=tmp_path, capture_output=True,
                           text=True, timeout=60).stdout
    assert shown.count("SwitchName=") == (tmp_path / "topology.conf").read_text().count("\nSwitch")
    assert re.search(r"Level=[23] \S+ Nodes=node\[1,00001-00035\]", shown), shown
    assert not re.search("TOPOLOGY: warning|Invalid hostnames", (tmp_path / "log").read_text())
