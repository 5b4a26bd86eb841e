"""The fabric side's files and sockets past the limits of docs/limits.md, under a cap on memory and
time. The sanitizers need more address space than that, so these tests never run under them."""

import contextlib
import os
import socket
import subprocess
from pathlib import Path

import pytest

from lab import Manager
from lab.web import Site

MIB = 1 << 20
CAP = ["prlimit", f"--as={1024 * MIB}", "timeout", "10"]
EXAMPLE = Path(__file__).resolve().parents[2] / "examples/fat-tree.net"

# Each setting that names a file, and the most MiB that it may have.
FILES = {"partition_config_file": 32, "qos_policy_file": 32, "node_name_map_name": 64,
         "expected_topology_file": 256, "root_guid_file": 16, "cn_guid_file": 16,
         "io_guid_file": 16, "guid_routing_order_file": 16, "hop_weights_file": 16,
         "port_search_ordering_file": 16, "torus_config": 1}


@pytest.fixture
def refusal(build, tmp_path):
    """Runs a shell line, in which no tacet-sm may get as far as a device, and returns its error."""
    def refusal(line):
        env = {"PATH": f"{build}/bin:/usr/bin:/bin", "OSM_CACHE_DIR": str(tmp_path)}
        result = subprocess.run([*CAP, "bash", "-c", line], cwd=tmp_path, env=env,
                                capture_output=True, text=True, errors="replace")
        assert result.returncode in (1, 2), result.stderr[-500:]
        return result.stderr
    return refusal


def check(settings):
    return f"tacet-sm --check-config -F <(echo \"partition_config_file none\n{settings}\")"


@pytest.mark.parametrize("key", FILES)
def test_an_endless_file(refusal, key):
    line = "yes '# a comment' | " + check(f"qos TRUE\n{key} /dev/stdin")
    assert f"limit of {FILES[key] * MIB} bytes" in refusal(line)


def switches(count, ports):
    return f"seq -f 'Switch {ports} \"s%.0f\"' {count} | tacet route -"


@pytest.mark.parametrize("line, cause", [
    ("yes '#' | tacet-sm --check-config -F -", f"limit of {MIB} bytes"),
    ("yes | tacet route -", f"limit of {256 * MIB} bytes"),
    (switches(16001, 2), "16000"), (switches(1, 255), "254"),
    ("seq -f 'Ca 1 \"h%.0f\"' 100001 | tacet route -", "100000"),
    ("seq -f 'Ca 254 \"h%.0f\"' 99999 | tacet route -", "4194304"),
    (f"yes | tr -d '\\n' | tacet route {EXAMPLE} --check -", "65536"),
    (f"yes | tacet route {EXAMPLE} --check -", "limit"),
    ("echo torus 99 99 99 >f; " + check("torus_config f"), "65536"),
    ("{ echo qos-levels; seq -f 'qos-level\nname: l%.0f\nsl: 1\nend-qos-level' 4097; } >f; "
     + check("qos TRUE\nqos_policy_file f"), "4096"),
    (check("qos_vlarb_low $(yes 0:1 | head -n 65 | paste -sd,)"), "64")],
    ids=lambda text: text[:24])
def test_too_much_of_a_thing(refusal, line, cause):
    assert cause in refusal(line)


@pytest.mark.parametrize("name, starts", [
    ("guid2lid", False), ("tacet-lids.{}", False), ("tacet-sa.{}", True), ("tacet-hold.{}", False),
    ("tacet-keys.{}", False)])
def test_a_huge_state_file_is_not_read(ibsim, name, starts):
    fabric = ibsim("tree2 4")
    (fabric.folder / "sm").mkdir()
    with (fabric.folder / "sm" / name.format("0x0002c90300000005")).open("w") as file:
        file.write("# a comment\n" * 9999)
        file.truncate(1 << 40)
    sm = Manager(fabric, "--once")
    status, usage = os.wait4(sm.process.pid, 0)[1:]
    sm.process.returncode = os.waitstatus_to_exitcode(status)
    assert (status == 0) == starts and usage.ru_maxrss < 200 << 10
    assert "limit" in sm.log + sm.output.read_text()


def test_one_address_cannot_take_every_web_connection(ibsim):
    site = Site()
    Manager(ibsim("tree2 4"), config=f"http_listen {site.port}").up()
    with contextlib.ExitStack() as stack:
        for _ in range(520):
            stack.enter_context(socket.create_connection(("127.0.0.1", site.port), 5,
                                                         ("127.0.0.2", 0)))
        with socket.create_connection(("127.0.0.1", site.port), 5) as other:
            other.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
            assert b" 200 " in other.recv(99)


def test_a_caller_that_never_ends_its_line_is_cut_off(ibsim):
    site = Site()
    sm = Manager(ibsim("tree2 4"), config=f"http_listen {site.port}").up()
    before = sm.status_sum("VmHWM")
    with socket.socket(socket.AF_UNIX) as console, site.stall(b"GET /") as web:
        console.connect(str(sm.folder / "tacet-sm.sock"))
        for caller in (console, web):
            caller.settimeout(10)
            with pytest.raises(ConnectionError):
                caller.sendall(b"x" * 200 * MIB)
    assert sm.status_sum("VmHWM") - before < 4 << 10 and site.text("/healthz")
