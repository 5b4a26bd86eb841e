"""What a job is found to have used, and the limits that rest on it."""

import signal
import time

import pytest

from joblab import MIB, named, true_pss

# Long enough for several samples, on a slow machine too.
OFTEN = ["--interval", "20ms"]
WHILE = 0.4


def hold(owner, *arguments):
    with owner.start(*arguments) as job:
        time.sleep(WHILE)
    assert job.returncode == 0, owner.report()["limit"]
    return owner.report()


def about(mebibytes):
    return pytest.approx(mebibytes * MIB, rel=0.02, abs=3 * MIB)


@pytest.mark.parametrize("mode", ["share", "inherit"])
def test_nine_processes_sharing_200_mib_count_it_once(owner, mode):
    report = hold(owner, "--mem", "400M", owner.workload, mode, 200, 9)
    assert report["peak_memory_bytes"] == about(200)
    assert report["peak_rss_bytes"] >= 200 * MIB


@pytest.mark.parametrize("mode", ["fork-and-exec", "lend"])
def test_a_job_that_starts_programs_is_not_counted_twice(owner, mode):
    report = hold(owner, "--mem", "400M", "--interval", "1ms", owner.workload, mode, 280, 1)
    assert report["peak_memory_bytes"] == about(280)


def test_a_walk_of_pages_that_races_with_forks_is_not_fooled(user):
    report = hold(user, "--mem", "100M", "--method", "pss", "--interval", "1ms",
                  user.workload, "fork-and-exec", 80, 1)
    assert report["peak_memory_bytes"] == about(80)
    assert report["page_walks"] == report["samples"] > 1


@pytest.mark.parametrize("interval", [[], ["--interval", "1h"]])
def test_a_spike_of_50_ms_shows_in_the_peak(owner, interval):
    owner.output(*interval, "sh", "-c", f"sleep 0.05; {owner.workload} spike 300 50; true")
    assert owner.report()["peak_memory_bytes"] == about(300)
    assert not interval or not owner.report()["peak_memory_was_sampled"]


@pytest.mark.sanitized
@pytest.mark.parametrize("mode", ["copy", "replace"])
def test_pages_that_forked_children_make_their_own_are_found(owner, mode):
    report = hold(owner, "--interval", "100ms", owner.workload, mode, 30, 4)
    assert report["peak_memory_bytes"] == pytest.approx(120 * MIB, abs=10 * MIB)


def test_a_spike_past_the_limit_that_no_sample_saw_is_noted_and_not_punished(user):
    user.output("--no-cgroup", "--interval", "1h", "--mem", "50M", "sh", "-c",
                f"sleep 0.2; {user.workload} spike 80 0")
    assert "only between two samples" in user.report()["notes"][0]


def test_a_steady_job_matches_the_kernel_with_no_walk_of_its_pages(user):
    with user.start(*OFTEN, "sh", "-c", f"{user.workload} hold 200 20000; true") as job:
        truth = true_pss(named("workload", job.pid))
        time.sleep(WHILE)
    assert user.report()["peak_memory_bytes"] == pytest.approx(truth, rel=0.02)
    assert user.report()["page_walks"] == 0


def test_a_process_whose_first_thread_has_ended_is_still_limited(user):
    user.run("--mem", "50M", "--time", "20", "sh", "-c",
             f"sleep 30 | {user.workload} headless 60 2")
    assert user.report()["ended_by"] == "memory"


@pytest.mark.parametrize("interval", [OFTEN, ["--interval", "1h"]])
def test_file_cache_is_not_held_against_a_job(owner, interval):
    owner.output(*interval, "--mem", "64M", owner.workload, "cache", 150, 1)
    assert owner.report()["peak_memory_bytes"] < 32 * MIB
    assert owner.report()["written_bytes"] == about(150)


def test_the_rss_method_counts_shared_pages_for_each_process(user):
    report = hold(user, *OFTEN, "--method", "rss", user.workload, "inherit", 50, 4)
    assert report["peak_memory_bytes"] > 200 * MIB
    assert report["means"]["memory"] == "rss"


@pytest.mark.sanitized
def test_short_lived_and_detached_children_are_accounted(owner):
    # The pipe holds the job open until the orphan has ended.
    owner.output("sh", "-c", f"""
        for i in $(seq 20); do {owner.workload} burn 0 5; done
        (setsid sh -c '{owner.workload} burn 0 200; head -c 9M /dev/zero >/dev/null' &) | cat""")
    report = owner.report()
    assert 0.3 <= report["cpu_seconds"] < 0.6
    assert report["read_bytes"] == pytest.approx(9 * MIB, abs=MIB)


def test_children_that_nobody_waits_for_are_accounted(owner):
    owner.output("--interval", "5ms", "perl", "-e",
                 f"$SIG{{CHLD}} = 'IGNORE'; fork or exec '{owner.workload} burn 0 400'; wait")
    assert 0.2 <= owner.report()["cpu_seconds"] < 0.6


@pytest.mark.sanitized
def test_the_memory_limit_covers_the_sum_and_is_named(owner):
    result = owner.run("--mem", "100M", "--time", "30", "sh", "-c",
                       f"for i in 1 2 3; do sleep 40 | {owner.workload} hold 40 1 & done; wait")
    report = owner.report()
    assert (result.returncode, report["exit_code"], report["ended_by"]) == (137, 137, "memory")
    assert (report["limit"]["name"], report["limit"]["value"]) == ("memory", 100 * MIB)
    assert 100 * MIB < report["limit"]["used"] <= report["peak_memory_bytes"] < 125 * MIB
    assert "reached its memory limit of 100 MiB, having used" in result.stderr


@pytest.mark.sanitized
@pytest.mark.parametrize("option, name", [("--time", "wall_time"), ("--cpu-time", "cpu_time")])
def test_a_time_limit_ends_the_job(owner, option, name):
    result = owner.run(option, "200ms", "sh", "-c", f"while :; do {owner.workload} burn 0 3; done")
    report = owner.report()
    assert (result.returncode, report["ended_by"]) == (124, "time")
    assert (report["limit"]["name"], report["limit"]["value"]) == (name, 0.2)
    assert report["limit"]["used"] >= 0.2


def test_a_warned_job_may_save_its_work_though_its_shell_has_died(owner):
    saver = f"trap 'sleep 0.3; echo saved; exit' USR1; sleep 40 | {owner.workload} hold 60 1 & wait"
    result = owner.run("--mem", "50M", "--warn", "usr1", "--grace", "100",
                       "sh", "-c", 'sh -c "$0"; true', saver)
    assert result.stdout.endswith("saved\n")
    assert owner.report()["ended_by"] == "memory" and owner.report()["wall_seconds"] < 30


def test_a_job_that_ignores_the_warning_is_killed_after_the_grace(user):
    user.run("--time", "100ms", "--grace", "200ms", "sh", "-c", "sleep 60",
             preexec_fn=lambda: signal.signal(signal.SIGTERM, signal.SIG_IGN))
    assert user.report()["signal"] == signal.SIGKILL and user.report()["wall_seconds"] >= 0.3
