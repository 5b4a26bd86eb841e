"""Partitions, QoS and keys as an administrator meets them, and beside OpenSM."""

import re
import signal
import stat
import subprocess

import pytest

from lab import Manager
from lab.topologies import generate
from model.harness import model_fabric

A, B, C, D = (0x123451, 0x123453, 0x123456, 0x123458)  # the hosts' ports
FABRIC = """
switchguid=0x200000
Switch 3 "S1"
[1] "A"[1]
[2] "B"[1]
[3] "S2"[3]

switchguid=0x200001
Switch 3 "S2"
[1] "C"[1]
[2] "D"[1]
[3] "S1"[3]
""" + "".join(f'\ncaguid={guid - 1:#x}\nCa 1 "{name}"\n[1] "S{1 + n // 2}"[{1 + n % 2}]\n'
              for n, (name, guid) in enumerate(zip("ABCD", (A, B, C, D))))

TENANTS = f"""
Default=0x7fff, ipoib : ALL, SELF=full;
blue=0x0110, ipoib, mtu=4 : {A:#x}=full, {B:#x}, {D:#x}=full;
red=0x0201, defmember=full : {B}, {C:#x}, {D:#x}=limi;
0x8003 : ALL_CAS=both, ALL_SWITCHES;
"""
RULES = f"""
port-groups
    port-group
        name: First
        port-guid: {A:#x}-{B:#x}
    end-port-group
    port-group
        name: Third # by name
        port-name: C/P1
    end-port-group
    port-group
        name: Red
        partition: red
    end-port-group
end-port-groups
qos-levels
    qos-level
        name: DEFAULT
        sl: 1
    end-qos-level
    qos-level
        name: Slow
        use: bulk transfers, by night
        sl: 2
        mtu-limit: 3
        rate-limit: 2
        packet-life: 12
    end-qos-level
    qos-level
        name: Fast
        sl: 3
    end-qos-level
end-qos-levels
qos-match-rules
    qos-match-rule
        source: First
        destination: Third
        qos-level-name: Slow
    end-qos-match-rule
    qos-match-rule
        source: Red
        service-id: 0x10000-0x10020, 22
        qos-level-name: fast
    end-qos-match-rule
end-qos-match-rules
qos-ulps
    sdp, port-num 48 : 4
    ipoib, pkey 0x110 : 5
    iser : 6
    any, source-target-port-guid {C:#x}, {D:#x} : 7
end-qos-ulps
"""
EVERYONE = "Default=0x7fff, ipoib : ALL=full;\n"


def start(fabric, partitions, config="", rules="", program="tacet-sm"):
    home = fabric.folder / "sm"
    home.mkdir(exist_ok=True)
    if partitions is not None:
        (home / "partitions.conf").write_text(partitions)
    (home / "qos.conf").write_text(rules)
    return Manager(fabric, "-Y", home / "qos.conf", program=program, host="A", config=config)


def tables(fabric, *kinds):
    """What every port holds, read back from the fabric."""
    found = {}
    for end, _ in fabric.links():
        for kind in kinds:
            for port in ([0, end.port] if end.kind == "SW" and end.port == 1 else [end.port]):
                text = fabric.run("smpquery", kind, end.lid, port).stdout
                found[f"{kind} {end.guid:#x} {port}"] = re.sub(r"Lid \d+", "", text)
    assert all(text for name, text in found.items() if not name.endswith(" 0"))
    return found


def keys(fabric, guid):
    text = fabric.run("smpquery", "pkeys", fabric.lids()[guid]).stdout
    return [int(key, 16) for key in re.findall(r"0x\w{4}", text)][:6]


def paths(fabric, *options):
    lids = fabric.lids()
    return {(source, target, *options): re.findall(
        r"\b(pkey|sl|mtu|rate|pkt_life)\.+(\w+)",
        fabric.run("saquery", "--src-to-dst", f"{lids[source]}:{lids[target]}", *options,
                   host="A").stdout)
            for source, target in [(A, B), (A, C), (B, C), (C, A), (C, D), (D, B)]}


def compare(ibsim, observe, *files):
    seen = []
    for program in ("opensm", "tacet-sm"):
        fabric = ibsim(FABRIC)
        manager = start(fabric, *files, program=program).up()
        if program == "opensm":  # whose first tables are for the lanes that it found
            manager.process.send_signal(signal.SIGHUP)
            manager.wait_for_line("SUBNET UP", 2)
        seen.append(observe(fabric))
        if program == "opensm":
            manager.process.kill()
    differences = [f"{name}\nOpenSM {theirs}\nours {seen[1][name]}"
                   for name, theirs in seen[0].items() if seen[1][name] != theirs]
    if differences:
        pytest.fail("\n".join(differences))
    return seen[1]


@pytest.mark.parametrize("config", ["", "allow_both_pkeys TRUE", "part_enforce off"])
def test_partition_tables_are_opensms(ibsim, config):
    text = TENANTS + f"green=0x44, indx0 : {C:#x}=full;\nunnumbered : {D:#x};\n"
    if "both" in config:  # or OpenSM would leave index 0 empty
        text += "Default=0x7fff : ALL=both, ALL_SWITCHES=full;\n"
    assert "0x8201" in str(compare(ibsim, lambda fabric: tables(fabric, "pkeys"), text, config))


def test_lane_tables_and_paths_are_opensms(ibsim):
    config = ("qos TRUE\nqos_max_vls 2\nqos_ca_sl2vl 0,1,2,3,9,5,5,12,15,0,\n"
              "qos_swe_vlarb_low 1:9,12:200,3:1\n")

    def observe(fabric):
        return {**tables(fabric, "sl2vl", "vlarb"), **paths(fabric),
                **paths(fabric, "--pkey", "0x8110"), **paths(fabric, "--service_id", "22"),
                **paths(fabric, "--service_id", "0x10030"),
                **paths(fabric, "--service_id", "0x1060cbc")}
    seen = compare(ibsim, observe, TENANTS, config, RULES)
    assert {dict(path)["sl"] for path in seen.values() if path and isinstance(path, list)} == {
        f"0x{sl}" for sl in range(1, 8)}


@pytest.mark.heavy
@pytest.mark.parametrize("partitions, config, rules", [
    ("manual", "scinet10", ""), ("mgids", "nvidia-full", ""),
    ("three-ipoib", "trailing-comments", "per-pkey"), ("manual", "torus", "torus-5x5x5")])
def test_real_sites_files_give_opensms_tables(ibsim, shared_data, partitions, config, rules):
    def read(name):
        return (shared_data / "configs" / f"{name}.conf").read_text()
    settings = re.findall(r"^(?:qos_(?!policy)|max_op_vls|part_|allow_both).*\n",
                          read(f"opensm-{config}"), re.M)
    compare(ibsim, lambda fabric: {**tables(fabric, "pkeys", "sl2vl", "vlarb"), **paths(fabric),
                                   **paths(fabric, "--pkey", "0x8001")},
            read(f"partitions-{partitions}"), "".join(settings) + "qos TRUE\n",
            rules and read(f"qos-policy-{rules}"))


@pytest.mark.sanitized
def test_isolation_outlives_a_broken_emptied_or_lost_file(ibsim):
    fabric = ibsim(FABRIC)
    manager = start(fabric, TENANTS).up()
    file, before = manager.folder / "partitions.conf", keys(fabric, B)
    assert before == [0x7FFF, 0x8201, 0x8003, 0x0110, 0, 0]
    for text, cause in [(TENANTS.replace("mtu=4", "mtu=4096"), 'conf:3: "4096" is not an mtu code'),
                        (TENANTS[:-11], "cut short"), ("# none\n", "missing or empty")]:
        file.write_text(text)
        assert cause in manager.command("reload").stderr
    file.unlink()
    assert "missing or empty" in manager.command("reload").stderr
    assert manager.ask("partitions")["partitions"][2] == {
        "pkey": "0x0201", "name": "red", "full": 2, "limited": 1, "groups": 0, "sl": 0}
    assert [key["pkey"] for key in manager.ask("pkeys", "B")["ports"][0]["keys"]] == [
        "0x7fff", "0x8201", "0x8003", "0x0110"]
    assert len(manager.ask("partitions", "blue")["members"]) == 3
    manager.stop()

    for flags in ([], ["--check-config"], ["-P", "/dev/null"]):
        refused = Manager(fabric, *flags, host="A")
        assert refused.process.wait(30) == 1
        assert "a copy of them is in" in refused.output.read_text().splitlines()[-1]
    assert keys(fabric, B) == before

    manager = start(fabric, EVERYONE).up()
    assert keys(fabric, B) == [0xFFFF, 0, 0, 0, 0, 0]
    file.unlink()
    manager.ask("reload")


@pytest.mark.sanitized
def test_no_key_is_shown_or_left_for_others_to_read(build, tmp_path):
    secrets = {"m_key": 0x5EC2E7A11CE5EC01, "sm_key": 0x5EC2E7A11CE5EC02,
               "sa_key": 0x5EC2E7A11CE5EC03}
    config = "log_flags 0xff\nsa_db_dump TRUE\nm_key_protection_level 1\n" + "".join(
        f"{name} {key:#x}\n" for name, key in secrets.items())
    (tmp_path / "tree").write_text(generate("tree3", "4", "2"))
    with model_fabric(build, tmp_path / "tree", "--hosts") as fabric, \
            fabric.manager(build / "bin/tacet-sm", config) as manager:
        manager.wait_for_line("SUBNET UP")
        home = manager.log.parent
        assert manager.has_logged("holds keys, and every user can read it")
        (home / "opensm.conf").chmod(0o600)

        def console(*words):
            result = subprocess.run([build / "bin/tacet", "fabric", *words], text=True,
                                    env={"TACET_RUN_DIR": str(home)}, capture_output=True)
            return result.stdout + result.stderr
        shown = fabric.run("saquery", "--smkey", str(secrets["sa_key"]), "PIR")
        assert "PortInfoRecord" in shown
        for change in ("m_key 0x5ec2e7a11ce5ec04\n", "m_key 0x5ec2e7a11ce5ec05x\n"):
            (home / "opensm.conf").write_text(config + change)
            shown += console("reload")
        for command in ("dump_conf", "status", "querylid 1", "portstatus", "partitions", "metrics"):
            shown += console(*command.split()) + console(*command.split(), "--json")
        assert "m_key has changed" in shown and "m_key is not shown" in shown

        (home / "opensm.conf").write_text(config)
        for name in ("old.conf", "piped.conf"):
            (home / name).write_text("# readable by all\n")
        with (home / "piped.conf").open("w") as piped:
            for target in (home / "old.conf", "/dev/fd/1"):
                subprocess.run([build / "bin/tacet-sm", "-F", home / "opensm.conf", "-c", target],
                               stdout=piped, check=True)
        assert "5ec2e7a11ce5" in (home / "piped.conf").read_text()
        assert list(home.glob("tacet-keys.*"))
        shown += "".join(file.read_text(errors="replace") for file in home.iterdir()
                         if file.is_file() and file.stat().st_mode & (stat.S_IROTH | stat.S_IRGRP))
    assert "5ec2e7a11ce5" not in shown.lower() and str(secrets["m_key"])[:15] not in shown


def test_reload_answers_once_the_fabric_has_the_new_policy(ibsim):
    manager = Manager(ibsim("tree2 16")).up()
    (manager.folder / "partitions.conf").write_text("tenant=0x10 : ALL=full;")
    before = manager.counts().sets
    manager.ask("reload")
    written = manager.counts().sets - before
    manager.settle()
    assert written == manager.counts().sets - before > 128
