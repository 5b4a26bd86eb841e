"""tacet stacks on real Open MPI jobs."""

import json
import os
import socket
import subprocess
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest

from stacklab import (descendants, mpi_command, mpi_environment, mpi_job, running, stacks_json,
                      stacks_text)
from watching import wait_for

SWAP_SUMMARY = "rank 2 spins in broken_push; ranks 0-1,3 wait in MPI_Barrier"


def main_threads(report):
    return {thread["rank"]: thread for thread in report["threads"]
            if thread["rank"] is not None and thread["tid"] == thread["pid"]}


def settle(build, pid):
    """Ranks print "ready" just before they get to where they hang."""
    def is_steady():
        first, second = (stacks_json(build, pid, "-n", 5)["summary"] for _ in range(2))
        return first == second
    wait_for("steady ranks", is_steady)


@pytest.fixture(scope="module")
def failing_swap(build, tmp_path_factory):
    """Reports on one job, taken before the tests so that it does not spin through them all."""
    scratch = tmp_path_factory.mktemp("mpi")
    with mpi_job(build, scratch, "failing_swap", 4) as job:
        settle(build, job.pid)
        reports = {form: stacks_text(build, job.pid, "-n", 30, *form.split())
                   for form in ("", "--json", "--folded", "--svg")}
        ranks = descendants(job.pid)
        reports["halves"] = [stacks_text(build, *half, "-n", 20, "--json")
                             for half in (ranks[:2], ranks[2:])]
    return reports


@pytest.mark.sanitized
def test_a_rank_in_a_failing_swap_is_the_odd_one_out(failing_swap):
    report = json.loads(failing_swap["--json"])
    assert (report["summary"], report["stuck"]) == (SWAP_SUMMARY, True)
    for rank, thread in main_threads(report).items():
        assert thread["verdict"] == "spinning"
        assert sum(stack["count"] for stack in thread["stacks"]) == 30
        frames = thread["stacks"][0]["frames"]
        assert ("broken_push" if rank == 2 else "PMPI_Barrier") in frames
        assert frames[-1] == "_start"


@pytest.mark.sanitized
def test_the_text_ends_with_the_merged_tree_and_the_summary(failing_swap):
    lines = [line.strip(" |") for line in failing_swap[""].splitlines()]
    assert lines[-1] == SWAP_SUMMARY
    tree = lines[lines.index("`- ranks 0-3"):]
    assert tree.index("+- ranks 0-1,3") < tree.index("MPI_Barrier: waiting") \
        < tree.index("`- rank 2") < tree.index("broken_push: spinning")


@pytest.mark.sanitized
def test_folded_stacks_hold_every_sample_root_first(failing_swap):
    rows = [line.rsplit(" ", 1) for line in failing_swap["--folded"].splitlines()]
    assert sum(int(count) for path, count in rows if ";broken_push" in path) == 30
    assert sum(int(count) for path, count in rows if ";main;play_scene;" in path) == 4 * 30


@pytest.mark.sanitized
def test_the_picture_names_who_is_where(failing_swap):
    texts = list(ElementTree.fromstring(failing_swap["--svg"]).itertext())
    assert SWAP_SUMMARY in texts
    assert "broken_push: rank 2; 30 samples" in texts


@pytest.mark.sanitized
def test_parts_of_a_job_know_that_they_are_and_merge_into_the_whole(build, failing_swap):
    first, second = failing_swap["halves"]
    assert json.loads(first)["summary"].endswith("were not sampled")
    assert not json.loads(first)["stuck"]
    merged = stacks_json(build, "--merge", input=second + first)
    assert (merged["summary"], merged["stuck"]) == (SWAP_SUMMARY, True)


@pytest.mark.parametrize("scene, n_ranks, summary", [
    ("both_receive", 2, "ranks 0-1 wait in MPI_Recv"),
    ("both_test", 2, "ranks 0-1 wait in MPI_Test"),
    ("skipped_barrier", 4, "rank 2 waits in MPI_Finalize; ranks 0-1,3 wait in MPI_Barrier"),
])
def test_a_deadlock_is_named(build, tmp_path, scene, n_ranks, summary):
    with mpi_job(build, tmp_path, scene, n_ranks) as job:
        settle(build, job.pid)
        report = stacks_json(build, job.pid, "-n", 40)
    assert (report["summary"], report["stuck"]) == (summary, True)


def test_a_spin_inside_the_mpi_library_is_told_from_waiting_in_it(build, tmp_path):
    broken = ["-np", 1, "env", f"LD_PRELOAD={build}/helpers/libbroken-free-list.so",
              build / "helpers/hung-mpi", "both_receive"]
    with running(*mpi_command(build, "both_receive", 1), ":", *broken,
                 env=mpi_environment(tmp_path)) as job:
        wait_for("a hang", lambda: stacks_json(build, job.pid, "-n", 20)["stuck"])
        report = stacks_json(build, job.pid, "-n", 30)
    assert report["summary"] == "rank 1 spins in broken_push; rank 0 waits in MPI_Init"
    assert "PMPI_Init" in main_threads(report)[1]["stacks"][0]["frames"]


def test_a_rank_that_computes_while_the_rest_wait_is_progressing(build, tmp_path):
    with mpi_job(build, tmp_path, "long_computation", 4) as job:
        settle(build, job.pid)
        report = stacks_json(build, job.pid, "-n", 40)
    assert report["summary"] == "rank 2 progresses in compute; ranks 0-1,3 wait in MPI_Barrier"
    assert not report["stuck"]


@pytest.mark.parametrize("scene", ["ping_pong", "many_barriers"])
def test_ranks_that_do_nothing_but_talk_are_progressing(build, tmp_path, scene):
    if scene == "ping_pong" and subprocess.run([build / "helpers/has-tripwires"]).returncode:
        pytest.skip("it takes a hardware breakpoint, which this user may not set here")
    with mpi_job(build, tmp_path, scene, 2) as job:
        report = stacks_json(build, job.pid, "-n", 50)
    assert [thread["verdict"] for thread in main_threads(report).values()] == ["progressing"] * 2


def test_mpirun_runs_the_sampler_on_each_node_and_the_files_merge(build, tmp_path):
    with mpi_job(build, tmp_path, "both_receive", 2) as job:
        settle(build, job.pid)
        subprocess.run(["mpirun.openmpi", "--map-by", "ppr:1:node", build / "bin/tacet", "stacks",
                        str(job.pid), "-n", "20", "--json", "--output", tmp_path / "%h.json"],
                       env=mpi_environment(tmp_path), check=True, timeout=60)
    merged = stacks_json(build, "--merge", tmp_path / f"{socket.gethostname()}.json")
    assert merged["summary"] == "ranks 0-1 wait in MPI_Recv"


@pytest.mark.heavy
@pytest.mark.skipif(os.geteuid() != 0, reason="a throw-away Slurm needs root")
def test_srun_runs_the_sampler_beside_a_slurm_job(build, tmp_path):
    script = """
        srun --ntasks 2 --overcommit --unbuffered "$1/helpers/hung-threads" broken_push | {
            read -r _ && read -r _ && job=$(squeue --noheader --format %i)
            srun --jobid "$job" --overlap --ntasks-per-node 1 --ntasks 1 \\
                "$1/bin/tacet" stacks --job "$job" --json --output "$2/stacks.%h.json"
            scancel "$job"
        }"""
    subprocess.run([Path(__file__).parents[1] / "peers/with-slurm", "sh", "-c", script, "sh", build,
                    tmp_path], check=True, timeout=120, stdin=subprocess.DEVNULL)
    merged = stacks_json(build, "--merge", *tmp_path.glob("stacks.*.json"))
    assert merged["summary"] == "ranks 0-1 spin in broken_push"
