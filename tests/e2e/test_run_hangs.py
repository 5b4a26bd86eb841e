"""The supervisor's use of the diagnoser: stacks at the time limit, and --on-hang."""

import os
import shutil
import signal
import subprocess

import pytest

from joblab import is_alive, named
from stacklab import mpi_environment, running, stacks_json
from watching import wait_for

KILL_SOON = ["--on-hang", "kill", "--hang-after", "100ms", "--time", "60"]


def scene(build, lab, name):
    return [shutil.copy(build / "helpers/hung-threads", lab.scratch), name]


def mpi_scene(build, lab, name):
    lab.environment.update({key: value for key, value in mpi_environment(lab.scratch).items()
                            if key.startswith("OMPI_")})
    return ["mpirun.openmpi", "-np", 2, shutil.copy(build / "helpers/hung-mpi", lab.scratch), name]


@pytest.mark.sanitized
def test_a_job_that_reaches_its_time_limit_leaves_its_stacks(build, owner):
    result = owner.run("--time", "300ms", "--report", "report.html",
                       *scene(build, owner, "broken_push"))
    report = owner.report()
    summary = f"thread {report['pid']} spins in broken_push"
    assert (result.returncode, report["ended_by"]) == (124, "time")
    assert report["stacks"]["summary"] == summary and summary in result.stderr
    assert "broken_push: spinning" in (owner.scratch / "report.html").read_text()
    assert stacks_json(build, "--merge", owner.scratch / "report.json")["summary"] == summary


def test_the_sampler_s_use_is_the_supervisor_s_and_not_the_job_s(user):
    user.run("--time", "100ms", "sleep", 60)
    report = user.report()
    assert report["stacks"]["threads"] and report["peak_processes"] == 1
    assert report["written_bytes"] == 0
    assert report["cpu_seconds"] < report["supervisor_cpu_seconds"]


def test_the_stacks_are_taken_before_the_warning(build, user):
    user.run("--time", "300ms", "--warn", "TERM", *scene(build, user, "compute"))
    assert user.report()["stacks"]["threads"][0]["where"] == "compute"


def test_without_the_sampler_the_limit_holds_and_the_report_says_why(user):
    bare = user.scratch / "bare"
    shutil.copytree(user.programs, bare, ignore=shutil.ignore_patterns("tacet-stacks"))
    user.tacet = bare / "bin/tacet"
    assert user.run("--time", "50ms", "sleep", 60).returncode == 124
    assert "No stacks were sampled" in user.report()["notes"][0]


@pytest.mark.sanitized
def test_a_hung_mpi_job_is_killed_with_the_reason(build, user):
    result = user.run(*KILL_SOON, *mpi_scene(build, user, "failing_swap"))
    report = user.report()
    assert (result.returncode, report["ended_by"]) == (124, "hang")
    assert report["stacks"]["summary"] == \
        "rank 1 spins in broken_push; rank 0 waits in MPI_Barrier"


def test_a_rank_that_computes_while_the_other_waits_is_not_killed(build, user):
    user.run(*KILL_SOON, "--time", "3", *mpi_scene(build, user, "long_computation"))
    report = user.report()
    assert report["ended_by"] == "time"
    assert report["stacks"]["summary"] == \
        "rank 1 progresses in compute; rank 0 waits in MPI_Barrier"


def hang_then_end(lab, *arguments):
    """Returns what the supervisor said of the hang, once the job has gone on to end by itself."""
    with running(*lab.command(*arguments), stderr=subprocess.PIPE) as job:
        message = job.stderr.readline()
        job.communicate("\n", timeout=60)
    assert (job.returncode, lab.report()["ended_by"]) == (0, "exit")
    return message


@pytest.mark.sanitized
def test_report_tells_at_once_and_lets_the_job_go_on(user):
    message = hang_then_end(user, *KILL_SOON, "--on-hang", "report",
                            "sh", "-c", "echo ready; read x")
    assert message.startswith("tacet run: No progress for 100 ms: thread ")
    assert user.report()["stacks"]["threads"][0]["call"] == "read"


def test_a_job_with_ranks_on_other_nodes_is_not_killed(user):
    user.environment.update(PMI_RANK="0", PMI_SIZE="2")
    message = hang_then_end(user, *KILL_SOON, "sh", "-c", "echo ready; read x")
    assert "rank 1 was not sampled. Not killed" in message


def test_a_watched_job_that_ends_is_not_kept_waiting_and_gets_no_note(user):
    assert user.run("--on-hang", "kill", "true").returncode == 0
    assert (user.report()["notes"], user.report()["leftovers_killed"]) == ([], 0)


def test_the_watcher_dies_with_its_supervisor(user):
    with user.start("--on-hang", "kill", "sh", "-c", "echo ready; read x") as job:
        wait_for("the watcher", lambda: named("tacet-stacks", job.pid))
        [watcher] = named("tacet-stacks", job.pid)
        os.kill(named("tacet-run", job.pid)[0], signal.SIGKILL)
        wait_for("the watcher's end", lambda: not is_alive(watcher))


def test_a_short_job_never_starts_the_watch(user):
    children = user.output("--on-hang", "report", "sh", "-c",
                           "sleep 0.1; cat /proc/$PPID/task/*/children; echo $$").split()
    assert len(children) == 2 and children[0] == children[1]
