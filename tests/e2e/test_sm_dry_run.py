"""tacet-sm --dry-run writes nothing anywhere, and foretells what a real start does."""

import json
import subprocess

import pytest

from lab import Manager
from lab.topologies import generate
from model.harness import OPENSM, model_fabric

pytestmark = pytest.mark.sanitized

ONE_LANE = "max_op_vls 1"


def dry_run(fabric, *flags, config="", host=""):
    sm = Manager(fabric, "--dry-run", *flags, name="dry", config=config, host=host,
                 stdout=subprocess.PIPE)
    before = {path.name for path in sm.folder.iterdir()}
    output = sm.process.stdout.read().decode()
    assert sm.process.wait(30) == 0, sm.output.read_text()
    assert sm.counts().requests > 0 and sm.counts().sets == 0 and sm.log == ""
    assert {path.name for path in sm.folder.iterdir()} == before
    return json.loads(output) if "--json" in flags else output


def test_on_a_cold_fabric_it_counts_the_blocks_that_a_start_writes(ibsim):
    fabric = ibsim("tree2 8")
    report = dry_run(fabric, "--json")
    assert (report["hosts"], report["switches"], report["new_lids"]) == (32, 12, 44)
    assert report["master"] is None and report["changes"]["port_state"] == 128
    assert set(fabric.lids().values()) == {0}
    assert Manager(fabric).up().counts().table_blocks == report["table_blocks"]


def test_beside_a_live_master_it_changes_nothing_and_names_what_settings_would(ibsim):
    fabric = ibsim("tree2 8")
    master = Manager(fabric, "-p", 3).up()
    host = fabric.name("node00005 HCA-1")
    report = dry_run(fabric, "--json", "-p", 9, host=host)
    assert report["master"] == master.ask("status")["guid"] and report["kept_lids"] == 44
    assert report["table_blocks"] == report["changes"]["pkey_tables"] == 0
    assert report["changes"]["sm_lid"] == 44

    (fabric.folder / "dry/partitions.conf").write_text("Default=0x7fff: ALL=full;\nA=0x12: ALL;\n")
    config = "qos_sl2vl " + ",".join(16 * "1")
    report = dry_run(fabric, "--json", "-l", 1, "-Q", host=host, config=config)
    assert report["changed_lids"] and report["changes"]["pkey_tables"] >= 32
    assert report["changes"]["sl2vl_tables"] >= 12
    assert "which breaks its connections" in dry_run(fabric, "-l", 1, host=host)
    status = master.ask("status")
    assert status["state"] == "MASTER" and status["other_managers"] == []


def test_it_foretells_the_routes_that_mending_a_loop_moves(ibsim):
    fabric = ibsim("torus 6 1 1 2")
    opensm = Manager(fabric, "-R", "minhop", program="opensm", config=ONE_LANE).up()
    report = dry_run(fabric, "--json", config=ONE_LANE)
    assert report["table_flaw"] == "a credit loop" and report["moved_host_routes"] > 0
    opensm.process.kill()
    opensm.process.wait()
    real = Manager(fabric, name="real", config=ONE_LANE).up()
    assert real.counts().table_blocks == report["table_blocks"]


def test_it_shares_a_port_with_opensm_on_the_strict_model(build, tmp_path):
    (tmp_path / "tree.topo").write_text(generate("tree3", "4", "2"))
    with model_fabric(build, tmp_path / "tree.topo") as fabric, fabric.manager(OPENSM) as opensm:
        opensm.wait_for_line("SUBNET UP")
        n_sets = fabric.ask("status")["sets"]
        output = fabric.run("env", f"OSM_CACHE_DIR={tmp_path}/state", build / "bin/tacet-sm",
                            "-F", "/dev/null", "-P", tmp_path / "none", "--dry-run")
        assert "MASTER, priority 0; it has this port" in output and " 0 changed" in output
        assert fabric.ask("status")["sets"] == n_sets and not (tmp_path / "state").exists()
