"""Whatever happens to the sampler or its target, the target does not suffer."""

import contextlib
import os
import random
import shutil
import signal
import subprocess
import time

import pytest

from stacklab import (descendants, running, stacks, stacks_json, status_field,
                      wait_until_asleep, wait_until_busy, wait_until_sampling)
from watching import wait_for


def bystander(build, scene):
    return running(build / "helpers/bystander", scene)


def account_of(target):
    """Ends the bystander, and returns what it counted."""
    fields = target.communicate(timeout=30)[0].split()
    assert target.returncode == 0
    return dict(zip(fields[::2], map(int, fields[1::2])))


@contextlib.contextmanager
def sampling(build, pid):
    with running(build / "bin/tacet-stacks", pid, "-n", 100000, "-i", "1ms", n_ready=0,
                 process_group=0) as sampler:
        wait_until_sampling(sampler.pid)
        yield sampler


@pytest.mark.sanitized
def test_no_signal_is_lost_or_added(build):
    with bystander(build, "signals") as target:
        stacks_json(build, target.pid, "-n", 400, "-i", "1ms")
        account = account_of(target)
    assert account["sent"] > 0 and (account["lost"], account["strange"]) == (0, 0)


def kill_while_it_holds(sampler, pid):
    """Freezes the sampler at random until it is caught with the target stopped, and kills it."""
    deadline = time.monotonic() + 30
    while True:
        assert time.monotonic() < deadline, "never caught it holding the target"
        sampler.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, sampler.pid, os.WSTOPPED)
        if status_field(pid, "State") == "t":
            break
        sampler.send_signal(signal.SIGCONT)
        time.sleep(random.uniform(0, 0.001))
    sampler.kill()
    sampler.wait()


def test_a_sampler_killed_in_the_act_leaves_the_target_running_with_all_its_signals(build):
    with bystander(build, "signals") as target:
        for _ in range(30):
            with sampling(build, target.pid) as sampler:
                kill_while_it_holds(sampler, target.pid)
            assert status_field(target.pid, "TracerPid") == "0"
        account = account_of(target)
    assert (account["lost"], account["strange"]) == (0, 0)


def test_ctrl_z_never_catches_the_sampler_holding_the_target(build):
    with bystander(build, "signals") as target, sampling(build, target.pid) as sampler:
        for _ in range(200):
            sampler.send_signal(signal.SIGTSTP)
            wait_for("suspension", lambda: status_field(sampler.pid, "State") == "T")
            assert status_field(target.pid, "TracerPid") == "0"
            sampler.send_signal(signal.SIGCONT)
            time.sleep(random.uniform(0, 0.002))


def test_calls_that_a_stop_would_interrupt_do_not_fail(build):
    with bystander(build, "fragile_calls") as target:
        stacks_json(build, target.pid, "-n", 400, "-i", "1ms")
        account = account_of(target)
    assert account["calls"] > 0 and account["interrupted"] == 0


def test_a_sleeping_thread_is_not_even_woken(build):
    with bystander(build, "wait_for_input") as target:
        wait_until_asleep(target.pid)
        before = status_field(target.pid, "voluntary_ctxt_switches")
        assert stacks_json(build, target.pid, "-n", 5)["threads"][0]["call"] == "epoll_wait"
        assert status_field(target.pid, "voluntary_ctxt_switches") == before
        assert account_of(target) == {"result": 1}


@pytest.mark.sanitized
def test_threads_may_come_and_go(build):
    with bystander(build, "churn") as target:
        report = stacks_json(build, target.pid, "-n", 300, "-i", "1ms")
        account = account_of(target)
    assert not report["stuck"] and report["problems"] == []
    assert account["joined"] > 0 and account["finished"] == 1


@pytest.mark.sanitized
def test_processes_may_come_go_and_exec_and_their_parent_sees_how_they_ended(build):
    script = """echo ready
        until read -t 0; do sh -c 'i=0; while [ $i -lt 2000 ]; do i=$((i+1)); done
                                   exec sh -c "exit 7"'; [ $? = 7 ] || exit 1; done; echo fine 1"""
    with running("bash", "-c", script) as target:
        assert not stacks_json(build, target.pid, "-n", 300, "-i", "1ms")["stuck"]
        assert account_of(target) == {"fine": 1}


@pytest.mark.sanitized
def test_a_thread_in_uninterruptible_sleep_is_read_without_waiting(build):
    with running(build / "helpers/hung-threads", "uninterruptible") as target:
        wait_for("deep sleep",
                 lambda: status_field(target.pid, "State") == "D" and descendants(target.pid))
        threads = stacks_json(build, target.pid, "-n", 5)["threads"]
    [thread] = [thread for thread in threads if thread["pid"] == target.pid]
    assert (thread["verdict"], thread["call"]) == ("blocked", "vfork")
    assert "uninterruptible" in thread["evidence"] and "main" in thread["stacks"][0]["frames"]


@pytest.mark.sanitized
def test_a_thread_that_sinks_into_the_kernel_as_it_is_told_to_stop(build):
    """Faulting in this much memory takes a while, and a stop must wait for the end of it."""
    with running(build / "helpers/hung-threads", "long_system_calls") as target:
        result = stacks(build, target.pid, "-n", 3)
        assert status_field(target.pid, "TracerPid") == "0"
        wait_until_busy(target.pid)
    assert "long_system_calls" in result.stdout or "does not leave the kernel" in result.stderr


def test_a_target_that_a_debugger_holds_is_refused_with_the_debugger_s_pid(build):
    with running(build / "helpers/hung-threads", "compute", "traced") as target:
        result = stacks(build, target.pid, "-n", 3)
    assert result.returncode == 1
    assert f"process {os.getpid()} is tracing it already; detach" in result.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be two users")
def test_a_user_samples_their_own_job_but_is_told_why_not_another_s(build, user):
    program = shutil.copy(build / "helpers/hung-threads", user.scratch)
    with running(*user.as_user(program, "compute")) as own, running(program, "compute") as other:
        result = subprocess.run(user.as_user(user.tacet, "stacks", own.pid, other.pid, "--brief",
                                             "-n", 10), capture_output=True, text=True, timeout=60)
    assert result.stdout.endswith(f"thread {own.pid} progresses in compute\n")
    assert f"process {other.pid}" in result.stderr
    assert "it belongs to user 0; run tacet stacks as that user or as root" in result.stderr
