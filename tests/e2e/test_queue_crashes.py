"""Nothing is lost: crashes, restarts, a full disk, and users who share one queue."""

import collections
import contextlib
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest

from joblab import Lab, is_alive
from joblab.queues import Queue
from watching import cpu_seconds, wait_for

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def parent(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])


@pytest.mark.sanitized
def test_running_jobs_are_adopted_with_their_status(queue):
    early, late = queue.gated("early", then="exit 3"), queue.gated("late")
    waiter = queue.start("qsub -cwd -sync y -hold_jid late -b y exit 4")
    shepherd = parent(queue.await_start("early"))
    wait_for("three jobs", lambda: len(queue.states()) == 3)
    queue.kill_daemon()
    queue.open("early")
    wait_for("the shepherd's end", lambda: not is_alive(shepherd))
    assert queue.ending(early) == (0, 3)
    queue.out("tacet queue stop")
    assert queue.states() == [(late, "r"), (3, "hqw")]
    queue.out("qdel late")
    assert queue.ending(late) == (100, 137)
    waiter.communicate(timeout=60)
    assert waiter.returncode == 4


@pytest.mark.sanitized
def test_a_job_whose_shepherd_is_killed_fails_unless_it_may_run_again(queue):
    once, again = queue.gated("once"), queue.gated("again", "-r y")
    for name in ["once", "again"]:
        shepherd = parent(queue.await_start(name))
        launcher = parent(shepherd)
        queue.lab.kill("KILL", shepherd)
        wait_for("the shepherd's end", lambda: not is_alive(shepherd))
    queue.lab.kill("KILL", launcher)
    queue.open("again")
    assert queue.ending(once) == (19, 137)
    assert [record["failed"] for record in queue.records(again)] == [19, 0]


def test_the_daemon_is_found_after_its_socket_has_been_removed(queue):
    job = queue.submit("true", "-h")
    queue.out("rm -r run")
    assert queue.states() == [(job, "hqw")]
    assert queue.out("TACET_RUN_DIR=$PWD/other qstat").count("hqw") == 1


def store_of(queue):
    """Once its daemon has gone."""
    queue.out("chmod -R a+rwX state")
    return contextlib.closing(sqlite3.connect(next(queue.folder.glob("state/*/*/jobs.db")),
                                              isolation_level=None))


def test_a_store_from_a_newer_version_is_left_alone(user):
    queue = Queue(user)
    queue.close()
    with store_of(queue) as store:
        store.execute("PRAGMA user_version = 2")
    assert "format 2, from a newer tacet" in queue.run("qstat").stderr


def test_a_store_that_cannot_be_opened_is_named(user):
    queue = Queue(user)
    queue.close()
    queue.out("cd state/*/private; rm jobs.db; mkdir jobs.db")
    assert "/private/jobs.db: Is a directory" in queue.run("qstat").stderr


def test_the_daemon_waits_for_a_reader_of_its_store(queue):
    job = queue.submit("true", "-h")
    queue.out("tacet queue stop")
    with store_of(queue) as store:
        store.execute("PRAGMA locking_mode = EXCLUSIVE")
        store.execute("SELECT * FROM job").fetchall()
        listing = queue.start("qstat")
        with contextlib.suppress(subprocess.TimeoutExpired):
            listing.wait(0.3)
    assert listing.communicate(timeout=60)[0].splitlines()[2].split()[0] == str(job)


@pytest.mark.sanitized
def test_records_that_a_power_cut_took_from_the_accounting_file_come_back(queue):
    def has_kept_three():
        """A daemon that is slow to be killed has synced the file, and keeps none."""
        queue.out("pid=$(qhost --json | tr -d , | awk '/pid/ { print $2 }'); rm -f state/*/*/*/acc*"
                  "; qsub -cwd -sync y -t 1-3 -b y true; kill -KILL $pid"
                  "; while grep -qs '^State:.[^Z]' /proc/$pid/status; do sleep 0.01; done")
        with store_of(queue) as store:
            return store.execute("UPDATE unsynced SET boot = 'another'").rowcount == 3
    wait_for("three unsynced lines", has_kept_three)
    queue.out("truncate -s -330 state/*/default/common/accounting")
    assert sorted(record["taskid"] for record in queue.json("qacct")) == [1, 2, 3]
    queue.out("tacet queue stop")
    with store_of(queue) as store:
        assert not store.execute("SELECT * FROM unsynced").fetchall()


def test_the_idle_daemon_never_wakes_and_a_shepherd_does_not_spin(queue):
    queue.gated("running")
    queue.submit("true", "-h")
    shepherd = parent(queue.await_start("running"))
    status = Path(f"/proc/{queue.pid()}/task")

    def stays_asleep():
        before = [path.read_text() for path in status.glob("*/schedstat")]
        time.sleep(1.2)
        return before and before == [path.read_text() for path in status.glob("*/schedstat")]
    wait_for("rest", stays_asleep, 10)
    assert cpu_seconds(shepherd) < 0.2


# Each line of "acked" is a job that qsub acknowledged, and each of "deleted" one that qdel was
# asked to end.
TRAFFIC = """
n=0
until [ -e stop ]; do
    n=$((n + 1))
    id=$(qsub -terse -cwd -o /dev/null -j y -t 1-2 -b y 'echo $JOB_ID.$SGE_TASK_ID >>ran') ||
        continue
    echo ${id%%.*} >>acked
    [ $((n % 4)) != 0 ] || { echo ${id%%.*} >>deleted; qdel ${id%%.*}; }
done >/dev/null 2>&1
"""


def test_200_kills_lose_no_acknowledged_job_and_run_none_twice(queue):
    chance, killed = random.Random(8), set()
    queue.out("touch ran acked deleted")
    clients = [queue.start(TRAFFIC) for _ in range(2)]
    try:
        while len(killed) < 200:
            status = queue.run("tacet queue status")
            if status.returncode == 0:
                pid = int(status.stdout.split()[1])
                time.sleep(chance.uniform(0, 0.02))
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                killed.add(pid)
    finally:
        (queue.folder / "stop").touch()
        for client in clients:
            client.communicate(timeout=60)
    queue.drain()
    acked, deleted = queue.text("acked").split(), set(queue.text("deleted").split())
    ran = collections.Counter(queue.text("ran").split())
    records = collections.Counter(f"{r['jobnumber']}.{r['taskid']}" for r in queue.json("qacct"))
    due = {f"{job}.{task}" for job in set(acked) - deleted for task in (1, 2)}
    print(f"{len(acked)} jobs acknowledged, {len(deleted)} deleted, {len(ran)} tasks ran")
    assert len(acked) == len(set(acked)) >= 20 and deleted
    assert due <= set(ran) <= set(records)
    assert set(ran.values()) == set(records.values()) == {1}


FULL_DISK = """
mkdir state; mount -t tmpfs -o size=2m none state || exit 77
qsub -terse -cwd -b y 'until [ -e go ]; do sleep 0.02; done; exit 3'
cat /dev/zero >state/filler 2>/dev/null
qsub -terse -b y true 2>&1
touch go; qstat -s p; rm state/filler
qsub -terse -cwd -sync y -hold_jid 1 -b y true; qacct -j 1 | grep exit_status; tacet queue stop
"""


@needs_root
def test_a_full_disk_refuses_new_jobs_and_keeps_the_old(programs, tmp_path):
    queue = Queue(Lab(programs, tmp_path, ["unshare", "--mount"]))
    result = queue.run(FULL_DISK)
    if result.returncode == 77:
        pytest.skip("cannot mount")
    first, refusal, _, second, _, status = result.stdout.splitlines()
    assert (first, second, status.split()[1]) == ("1", "2", "3")
    assert "cannot record" in refusal and "No space left" in refusal


@pytest.fixture
def service(user):
    """The system's queue, and root's, nobody's and daemon's views of it."""
    root = Queue(Lab(user.programs, user.scratch, []))
    root.out("tacet-execd --system --detach")
    other = ["setpriv", "--reuid=1", "--regid=1", "--clear-groups"]
    yield root, Queue(user), Queue(Lab(user.programs, user.scratch, other))
    root.close()
    for folder in ["run", "state"]:
        shutil.rmtree(root.folder / folder)


@needs_root
@pytest.mark.sanitized
def test_the_system_service_keeps_users_apart(service):
    root, ann, bob = service
    job = ann.gated("mine", "-v SECRET=hunter2 -o who", then="id -u; id -G")
    ann.await_start("mine")
    for command in ["qdel", "qhold", "qalter -N theirs"]:
        result = bob.run(f"{command} {job}")
        assert result.returncode == 1 and "belongs to nobody" in result.stdout
    assert "hunter2" in ann.out(f"qstat -j {job}") and "hunter2" not in bob.out(f"qstat -j {job}")
    assert bob.out("qstat") == "" and bob.states() == [(job, "r")]
    assert bob.run("ls state/queue/private").returncode and bob.run("tacet queue stop").returncode
    assert "only root" in bob.run("qsub -p 5 -b y true").stderr
    ann.open("mine")
    assert ann.ending(job) == (0, 0)
    groups = subprocess.check_output(["id", "-G", "nobody"], text=True)
    assert ann.text("who") == f"65534\n{groups}"

    root.out("mkdir -m 700 closed; echo secret >closed/file")
    for options in ["-o closed/new", "-i closed/file", "-wd closed"]:
        result = bob.run(f"qsub -cwd -sync y {options} -b y cat")
        assert result.returncode == 1 and "Permission denied" in result.stderr
    bob.out("qsub -cwd -sync y -v TACET_REPORT=closed -b y true")
    assert os.listdir(root.folder / "closed") == ["file"]
    bob.out("qsub -cwd -sync y -o timed -j y -l h_rt=1 -b y sleep 60 || grep -q 'At the lim' timed")
