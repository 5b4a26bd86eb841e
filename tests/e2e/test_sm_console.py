"""The console's ways in, reloading, and being a daemon."""

import contextlib
import itertools
import json
import os
import pty
import re
import select
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from lab import Manager, wait_for
from lab.web import free_port


def read_until(fd, text):
    seen = b""
    while text.encode() not in seen:
        assert select.select([fd], [], [], 30)[0], seen
        seen += os.read(fd, 65536)
    return seen.decode()


def over_tcp(port, lines):
    with socket.create_connection(("127.0.0.1", port), 30) as connection:
        connection.sendall(lines.encode())
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile().read()


def assert_idle(sm):
    """A thread that spins never sleeps, and one that polls keeps waking."""
    def is_asleep():
        wakeups, cpu = sm.wakeups(), sm.cpu()
        time.sleep(0.1)
        return sm.wakeups() == wakeups and sm.cpu() == cpu
    wait_for("an idle manager", is_asleep, 10)


@pytest.mark.sanitized
def test_every_command_answers_in_text_and_json(ibsim):
    sm = Manager(ibsim("tree2 4")).up()
    expected = {
        "status": "interval 10 s", "version": "tacet-sm", "help sweep": "[on|off]",
        "dump_conf": "sweep_interval 10", "sweep": "enabled", "hold": "off",
        "held": "Nothing waits",
        "resweep heavy": "Every port", "resweep light": "Every switch", "reroute": "afresh",
        "priority 3": "sm_priority 3", "loglevel 0x07": "0x07", "logflush on": "at once",
        "permodlog": "No module", "update_desc": "descriptions", "reload": "reloaded",
        "querylid 9": '"sw0000"', "portstatus ca": "8 4xEDR", "switchbalance": "evenly",
        "lidbalance sw0001": "3 to 3", "dump_portguid node0000[12]": "0x0002c9030000000d",
        "links": "no problem", "errors": "0 of 16", "top 1": "Gb/s", "path 1 2": "port 1",
        "events": "MASTER", "perfmgr": "disabled", "pm sweep": "32 ports",
        "rebalance": "0 entries moved",
        "topology": "Switch", "groups": "0xc000", "services": "no services",
        "aliases": "no alias", "subscriptions": "no subscr", "partitions": "0x7fff",
        "pkeys sw0001": "0xffff",
        "admit all": "0 links", "drain": "Nothing", "undrain all": "everything", "quit": ""}
    for line, text in expected.items():
        result = sm.command(*line.split())
        assert result.returncode == 0 and text in result.stdout, line
        assert isinstance(sm.ask(*line.split()), dict)
    listed = {command["name"] for command in sm.ask("help")["commands"]}
    assert listed - {line.split()[0] for line in expected} == set()
    assert set(sm.ask("status")["last_sweep"]["phase_seconds"]) == {
        "discover", "route", "ports", "tables"}


@pytest.mark.sanitized
@pytest.mark.parametrize("line, cause", [
    ("stauts", 'try "status"'), ("sweep maybe", "on or off"), ("priority 16", "0 to 15"),
    ("querylid", "usage: querylid LID"), ("querylid 999", "no port has"), ("pm x", "no command"),
    ("admit nobody", "no node has"), ("dump_portguid (", "regular expression"),
    ("\x1b[2J", "\\x1b[2J"),
    ("undrain sw0001", "is not drained"), ("help " + 5000 * "x", "limit of 4096")],
    ids=lambda text: text[:16])
def test_a_failed_command_exits_non_zero_with_its_cause(ibsim, line, cause):
    result = Manager(ibsim("tree2 4")).up().command(*line.split())
    assert result.returncode == 1 and cause in result.stderr and not result.stdout


def test_without_a_manager_the_command_says_where_it_looked(build, tmp_path):
    result = subprocess.run([build / "bin/tacet", "fabric", "status"], text=True,
                            env={"TACET_RUN_DIR": str(tmp_path)}, capture_output=True)
    assert result.returncode == 1 and f"{tmp_path}/tacet-sm.sock" in result.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be someone else")
def test_another_user_may_read_but_no_key_and_may_change_nothing(ibsim, build):
    fabric = ibsim("tree2 4")
    fabric.folder.chmod(0o755)
    sm = Manager(fabric, config="sm_key 0x5ec2e7\nsa_key 0x5ec2e8").up()
    program = shutil.copy(build / "bin/tacet-fabric", fabric.folder)

    def as_nobody(line):
        return subprocess.run([program, *line.split()], user=65534, capture_output=True, text=True,
                              env={"TACET_RUN_DIR": str(sm.folder)})
    for line in "status", "held", "priority", "drain", "dump_conf", "dump_conf --json":
        result = as_nobody(line)
        assert result.returncode == 0 and "5ec2e" not in result.stdout
    for line in ["sweep off", "hold on", "priority 9", "loglevel 0", "resweep", "reroute", "reload",
                 "admit all", "drain sw0004", "undrain all", f"dump_portguid file {sm.folder}/x ."]:
        assert "permission denied" in as_nobody(line).stderr
    sm.reload("sm_key 0x5ec2e9")
    assert "sm_key has changed" in sm.log and "5ec2e" not in sm.log


@pytest.mark.sanitized
@pytest.mark.parametrize("mode", ["loopback", "socket"])
def test_the_tcp_console_only_reads_and_only_on_loopback(ibsim, mode):
    port = free_port()
    sm = Manager(ibsim("tree2 4"), "--console", mode, "-C", port).up()
    answer = over_tcp(port, "version --json\r\n\r\nsweep off\r\n'\n\xff\nstatus")
    assert re.search('"version":.*permission denied.*cannot split.*MASTER', answer, re.S)
    assert sm.ask("status")["sweep_enabled"]
    assert f"0100007F:{port:04X}" in Path("/proc/net/tcp").read_text()


@pytest.mark.sanitized
def test_callers_that_stall_vanish_or_babble_cost_nothing_and_block_nobody(ibsim):
    fabric = ibsim("tree2 4")
    sm = Manager(fabric, "-s", 0).up()
    callers = []
    for message in itertools.islice(itertools.cycle(
            [b'["dump_conf"]\n' * 200, b'["resweep"]\n', b"[1]\n{\n\0\n", 9000 * b"x", b""]), 100):
        callers.append(socket.socket(socket.AF_UNIX))
        callers[-1].connect(str(sm.folder / "tacet-sm.sock"))
        callers[-1].sendall(message)
        if len(callers) % 3 == 0:
            callers[-1].close()
    assert_idle(sm)
    fabric.cable("Unlink", "sw0001", 3)
    sm.settle()
    assert fabric.check()["sound"]
    for caller in callers:
        caller.close()


@pytest.mark.parametrize("stdin", ["/dev/null", "closed pipe", "hung-up terminal"])
def test_the_daemon_stays_idle_and_useful_across_every_change_of_console(ibsim, stdin):
    fabric, port = ibsim("tree2 4"), free_port()
    far_end, near_end = pty.openpty() if "terminal" in stdin else os.pipe()[::-1]
    sm = Manager(fabric, "-s", 0, config="console local\nlink_hold_down 0",
                 stdin=subprocess.DEVNULL if stdin == "/dev/null" else near_end).up()
    os.close(near_end)
    os.close(far_end)
    assert_idle(sm)
    # Each of the twelve ordered pairs of modes stands side by side in this walk.
    modes = "off loopback socket local loopback off socket loopback local socket off local".split()
    for mode, verb in zip(modes, itertools.cycle(["Unlink", "ReLink"])):
        sm.reload(f"console {mode}\nconsole_port {port}\nlink_hold_down 0")
        if mode in ("loopback", "socket"):
            assert "MASTER" in over_tcp(port, "status\n")
        else:
            pytest.raises(ConnectionRefusedError, over_tcp, port, "status\n")
        sm.settle()
        ups = sm.log.count("SUBNET UP")
        fabric.cable(verb, "sw0001", 3)
        sm.wait_for_line("SUBNET UP", ups + 1)
        assert_idle(sm)
    assert "Reload failed" not in sm.log and fabric.check()["sound"]


@pytest.mark.sanitized
def test_the_local_console_takes_commands_and_can_turn_itself_off(ibsim):
    sm = Manager(ibsim("tree2 4"), config="console local", stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE).up()
    os.write(sm.process.stdin.fileno(), b"hold on\n")
    read_until(sm.process.stdout.fileno(), "Hold is ON")
    sm.config.write_text("console off")
    os.write(sm.process.stdin.fileno(), b"reload\nhold off\n")
    sm.wait_for_line("console is now off")
    assert sm.ask("status")["hold"]


def test_a_local_console_that_nobody_reads_blocks_nothing(ibsim):
    sm = Manager(ibsim("tree2 4"), "-s", 0, "-q", "local", stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE).up()
    os.write(sm.process.stdin.fileno(), 100 * b"dump_conf\n")
    assert_idle(sm)
    assert sm.ask("status")["subnet_up"]


def test_the_interactive_console_completes_and_remembers(ibsim, build, tmp_path):
    sm = Manager(ibsim("tree2 4")).up()
    env = {"TACET_RUN_DIR": str(sm.folder), "XDG_CACHE_HOME": str(tmp_path), "TERM": "xterm"}
    for keys in b"resw\tli\t\n", b"\x1b[A\x1b[A\n":
        master, slave = pty.openpty()
        with subprocess.Popen([build / "bin/tacet", "fabric", "console"], stdin=slave, stdout=slave,
                              env=env) as console:
            read_until(master, "tacet fabric> ")
            os.write(master, keys)
            read_until(master, "Every switch has been asked for changes.\r\ntacet fabric> ")
            os.write(master, b"quit\n")
            assert console.wait(30) == 0
        os.close(master)
        os.close(slave)
    script = sm.command("console", input="version --json\nbogus\n")
    assert script.returncode == 1 and json.loads(script.stdout)["version"]


@pytest.mark.sanitized
def test_a_reload_applies_what_it_can_and_names_what_it_cannot(ibsim):
    fabric = ibsim("tree2 4")
    sm = Manager(fabric, "-s", 7, "-n", 3, config="sweep_interval 99\nmax_wire_smps 8").up()
    sm.config.write_text("max_wire_smps 9\n"
                         "sm_priority 4\nlmc 2\nsweep_interval 99\nhead_of_queue_lifetime 0x11\n"
                         "log_prefix 'rack A'")
    sm.ask("resweep", "heavy")
    assert sm.ask("status")["priority"] == 0
    assert "lmc stays 0; 2 needs a restart" in sm.ask("reload")["notes"]
    sm.settle()
    settings = sm.ask("dump_conf")
    assert [settings[key] for key in ("lmc", "sweep_interval", "max_wire_smps")] == ["0", "7", "9"]
    assert "priority 4 " in fabric.run("sminfo").stdout
    assert re.search(r"HoqLife:\.+17", fabric.run("smpquery", "-D", "portinfo", "0,1", 3).stdout)
    assert "-> rack A: Settings reloaded" in sm.log


@pytest.mark.sanitized
@pytest.mark.parametrize("flaw, cause", [
    ("lmc 9", "opensm.conf:2: lmc 9: expected a whole number from 0 to 7"),
    ("sweep_intervall 3", "opensm.conf:2: there is no setting sweep_intervall"),
    ("console loopback\nconsole_port {taken}", "Address already in use"),
    ("expected_topology_file /no/such/file", "/no/such/file: No such file")])
def test_a_bad_reload_changes_nothing(ibsim, flaw, cause):
    sm = Manager(ibsim("tree2 4")).up()
    settings = sm.ask("dump_conf")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        sm.reload("sm_priority 4\n" + flaw.format(taken=taken.getsockname()[1]))
        assert cause in sm.log and cause in sm.command("reload").stderr
    assert sm.ask("dump_conf") == settings


def test_a_daemon_keeps_a_pidfile_reopens_its_log_and_leaves_nothing(ibsim):
    fabric = ibsim("tree2 4")
    pidfile = fabric.folder / "pid"
    sm = Manager(fabric, "-B", "--pidfile", pidfile)
    assert sm.process.wait(30) == 0
    pid = int(pidfile.read_text())
    try:
        assert os.getsid(pid) == pid
        wait_for("SUBNET UP", lambda: "SUBNET UP" in sm.log)
        sm.log_file.rename(sm.folder / "old")
        os.kill(pid, signal.SIGUSR1)
        wait_for("a new log", sm.log_file.exists)
    finally:
        os.kill(pid, signal.SIGTERM)
    wait_for("the exit", lambda: not pidfile.exists())
    assert "Exiting SM" in sm.log and not (sm.folder / "tacet-sm.sock").exists()

    failed = Manager(fabric, "-B", "-g", 5)
    assert failed.process.wait(30) == 1 and "no port with" in failed.output.read_text()


@pytest.mark.sanitized
def test_it_exits_cleanly_in_the_middle_of_a_sweep(ibsim):
    for requests in 4 * [1, 3000]:
        sm = Manager(ibsim("tree3 10 8"))
        wait_for("a sweep", lambda: sm.counts().requests >= requests)
        assert sm.stop() == 0, sm.output.read_text()


@pytest.mark.sanitized
def test_a_single_sweep_that_is_interrupted_fails_cleanly(ibsim):
    sm = Manager(ibsim("tree3 24 24"), "--once")
    wait_for("a sweep", lambda: sm.counts().requests)
    assert sm.stop() == 1 and "was not configured" in sm.output.read_text()


def test_a_daemon_started_with_its_standard_streams_closed_still_stops(ibsim):
    fabric = ibsim("tree2 4")
    pidfile = fabric.folder / "pid"
    fabric.run("env", "OSM_CACHE_DIR=.", "TACET_RUN_DIR=.", "sh", "-c",
               'exec "$@" <&- >&- 2>&-', "sh",
               fabric.build / "bin/tacet-sm", "-B", "-F/dev/null", "-P/dev/null", "-f", "log",
               "--pidfile", pidfile)
    pid = int(pidfile.read_text())
    os.kill(pid, signal.SIGTERM)
    try:
        wait_for("the exit", lambda: not pidfile.exists(), 10)
    except TimeoutError:
        os.kill(pid, signal.SIGKILL)
        raise


def test_a_log_that_nobody_reads_blocks_nothing(ibsim):
    fabric = ibsim("tree2 4")
    os.mkfifo(fabric.folder / "pipe")
    pipe = os.open(fabric.folder / "pipe", os.O_RDWR | os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(pipe, bytes(4096))
    sm = Manager(fabric, "-f", "pipe")
    wait_for("SUBNET UP", lambda: "SUBNET UP" in sm.command("status").stdout)
    os.close(pipe)


def test_a_pidfile_never_replaces_what_is_not_a_file(ibsim):
    fabric = ibsim("tree2 4")
    os.mkfifo(fabric.folder / "pipe")
    assert Manager(fabric, "--pidfile", "pipe").process.wait(30) == 1
    assert (fabric.folder / "pipe").is_fifo()


def test_many_commands_do_not_delay_the_next_repair(ibsim):
    fabric = ibsim("tree2 4")
    sm = Manager(fabric, "-s", 0).up()
    assert sm.command("console", input=400 * "resweep light\n").returncode == 0
    fabric.cable("Unlink", "sw0001", 3)
    sm.wait_for_line("SUBNET UP", 2)
