"""tacet stacks on threads: verdicts, names, unwinding and choosing the target."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from stacklab import (running, stacks, stacks_json, stacks_text, status_field,
                      wait_until_asleep, wait_until_busy, wait_until_sampling)
from watching import wait_for

SOURCES = Path(__file__).resolve().parents[1] / "hung"


def scene(build, name, **options):
    return running(build / "helpers/hung-threads", name, **options)


def by_name(report):
    return {thread["name"]: thread for thread in report["threads"]}


def compile_scenes(scratch, *flags):
    subprocess.run(["gcc", "-D_GNU_SOURCE", *flags, SOURCES / "hung_threads.c", "-pthread", "-lm",
                    "-o", scratch / "program"], check=True)
    return scratch / "program"


def wait_for_one_of_each(pid):
    def names():
        return {path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/comm")}
    wait_for("both threads", lambda: {"broken_push\n", "compute\n"} <= names())
    wait_until_asleep(pid)
    for task in Path(f"/proc/{pid}/task").iterdir():
        if task.name != str(pid):
            wait_until_busy(int(task.name))


@pytest.mark.parametrize("name, verdict, where", [
    ("broken_push", "spinning", "broken_push"),
    ("yield_loop", "spinning", "yield_loop"),
    ("flag_scan", "spinning", "flag_scan"),
    ("nap_loop", "blocked", "usleep"),
    ("compute", "progressing", "compute"),
    ("call_library", "progressing", "call_library"),
    ("count_on_heap", "progressing", "count_on_heap"),
    ("read_clock", "progressing", "read_clock"),
    ("slow_steps", "progressing", "slow_steps"),
    ("copy_zeros", "progressing", "copy_zeros"),
    ("send_zeros", "progressing", "send_zeros"),
])
def test_verdict(build, name, verdict, where):
    with scene(build, name) as target:
        if name in ("nap_loop", "slow_steps"):
            wait_until_asleep(target.pid)
        else:
            wait_until_busy(target.pid)
        [thread] = stacks_json(build, target.pid, "-n", 60, "-i", "2ms")["threads"]
    assert (thread["verdict"], thread["where"]) == (verdict, where), thread["evidence"]


@pytest.mark.sanitized
def test_an_optimised_stripped_threaded_program(build, tmp_path):
    program = compile_scenes(tmp_path, "-O3", "-fomit-frame-pointer")
    symbols = subprocess.check_output(["nm", program], text=True)
    subprocess.run(["strip", program], check=True)

    def unnamed(function):
        return "program+0x" + re.search(rf"0*(\w+) t {function}$", symbols, re.M).group(1)

    with running(program, "one_of_each") as target:
        wait_for_one_of_each(target.pid)
        threads = by_name(stacks_json(build, target.pid, "-n", 20))
    assert {name: (thread["verdict"], thread["where"]) for name, thread in threads.items()} == {
        "program": ("blocked", "pthread_cond_wait"),
        "broken_push": ("spinning", unnamed("broken_push")),
        "compute": ("progressing", unnamed("compute")),
    }
    assert threads["program"]["call"] == "futex"
    assert unnamed("wait_for_ever") in threads["program"]["stacks"][0]["frames"]
    assert threads["compute"]["stacks"][0]["frames"][1] == unnamed("run_thread")
    assert threads["compute"]["stacks"][0]["locations"][0].startswith("program+0x")


@pytest.mark.sanitized
def test_the_histogram_shows_inlined_functions_with_file_and_line(build):
    with scene(build, "sleep_inlined") as target:
        wait_until_asleep(target.pid)
        text = stacks_text(build, target.pid, "-n", 7)
    lines = (SOURCES / "hung_threads.c").read_text().splitlines()
    line = re.search(r"^ +7 sleep_inlined > outer > inner +hung_threads.c:(\d+)$", text, re.M)
    assert line and "SYS_pause" in lines[int(line.group(1)) - 1], text


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fno-omit-frame-pointer -fno-plt",
                                   "-O2 -static -fcf-protection"])
def test_a_sleeper_s_stack_is_what_eu_stack_finds_by_stopping_it(build, tmp_path, flags):
    with running(compile_scenes(tmp_path, *flags.split()), "stale_stack") as target:
        wait_until_asleep(target.pid)
        [thread] = stacks_json(build, target.pid, "-n", 2)["threads"]
        theirs = subprocess.check_output(["eu-stack", "-p", str(target.pid)], text=True,
                                         env={**os.environ, "DEBUGINFOD_URLS": ""})
    names = re.findall(r"^#\d+ +\w+ ?([^.@\n]*)", theirs, re.M)
    [stack] = thread["stacks"]
    ours = [name for i, name in enumerate(stack["frames"]) if i not in stack["inlined"]]
    assert len(ours) == len(names)
    assert ours[1:ours.index("main")] == names[1:names.index("main")] != []


@pytest.mark.sanitized
def test_unwinding_passes_through_a_signal_handler(build):
    with scene(build, "spin_in_handler") as target:
        wait_until_busy(target.pid)
        frames = stacks_json(build, target.pid, "-n", 3)["threads"][0]["stacks"][0]["frames"]
    assert frames.index("broken_push") < frames.index("on_signal") < frames.index("main")


def test_cpp_names_are_demangled(build, tmp_path):
    source = """extern "C" int puts(const char *), fflush(void *);
        namespace grid { template <class T> struct Cell {
            volatile T flag;
            __attribute__((always_inline)) void wait(int) const { while (!flag) {} }
            __attribute__((noinline)) void update(T, void (*)(int)) { wait(1); } }; }
        int main() { static grid::Cell<long> c; puts("ready"); fflush(0); c.update(1, 0); }"""
    subprocess.run(["g++", "-O2", "-g", "-xc++", "-", "-o", tmp_path / "cpp"], input=source,
                   text=True, check=True)
    with running(tmp_path / "cpp") as target:
        wait_until_busy(target.pid)
        frames = stacks_json(build, target.pid, "-n", 3)["threads"][0]["stacks"][0]["frames"]
    assert frames[:2] == ["grid::Cell<long>::wait", "grid::Cell<long>::update"]


def test_an_openmp_thread_that_spins_at_a_barrier_waits(build, tmp_path):
    source = """#include <omp.h>
        #include "hung.h"
        int main(void) {
            #pragma omp parallel num_threads(2)
            if (omp_get_thread_num() == 1) { say("ready"); broken_push(); } }"""
    subprocess.run(["gcc", "-O2", "-fopenmp", f"-I{SOURCES}", "-xc", "-", "-o", tmp_path / "omp"],
                   input=source, text=True, check=True)
    with running(tmp_path / "omp", env={"OMP_WAIT_POLICY": "active"}) as target:
        wait_for("a hang", lambda: stacks_json(build, target.pid, "-n", 10)["stuck"])
        summary = stacks_json(build, target.pid, "-n", 20)["summary"]
    assert re.fullmatch(r"thread \d+ spins in broken_push; thread \d+ waits in \S+", summary)


def test_a_program_that_was_rebuilt_while_it_ran_keeps_its_names(build, tmp_path):
    program = shutil.copy(build / "helpers/hung-threads", tmp_path)
    with running(program, "broken_push") as target:
        os.unlink(program)
        shutil.copy("/bin/true", program)
        wait_until_busy(target.pid)
        assert stacks_json(build, target.pid, "-n", 10)["threads"][0]["where"] == "broken_push"


def test_a_process_whose_first_thread_has_ended(build):
    with scene(build, "first_thread_ends") as target:
        wait_for("a zombie", lambda: status_field(target.pid, "State") == "Z")
        wait_for("a busy thread",
                 lambda: stacks_json(build, target.pid, "-n", 5)["threads"][0]["cpu_percent"])
        [thread] = stacks_json(build, target.pid, "-n", 10)["threads"]
    assert (thread["verdict"], thread["where"]) == ("spinning", "broken_push")


@pytest.mark.sanitized
def test_a_hostile_thread_name_stays_text(build, tmp_path):
    program = shutil.copy(build / "helpers/hung-threads", tmp_path / "\x1b[2J<b>&;")
    subprocess.run(["strip", program], check=True)
    with running(program, "wait_for_ever") as target:
        for form in ([], ["--folded"], ["--svg"]):
            output = stacks_text(build, target.pid, "-n", 2, *form)
            assert "\x1b" not in output and "\\x1b[2J" in output
    assert "<b>" not in output


@pytest.mark.parametrize("variables, rank", [
    ({"PMI_RANK": "5", "PMI_SIZE": "8"}, 5),
    ({"PMIX_RANK": "6"}, 6),
    ({"SLURM_PROCID": "7", "SLURM_STEP_NUM_TASKS": "8"}, 7),
    ({"SLURM_PROCID": "0"}, None),  # a batch script
    ({"OMPI_COMM_WORLD_RANK": "3", "SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2"}, 3),
    ({"PMI_RANK": "-4"}, None),
])
def test_each_launcher_s_rank_is_read(build, variables, rank):
    with scene(build, "wait_for_ever", env=variables) as target:
        assert stacks_json(build, target.pid, "-n", 2)["threads"][0]["rank"] == rank


@pytest.mark.parametrize("variable", ["SLURM_JOB_ID", "JOB_ID"])
def test_a_job_is_found_by_its_id_and_a_program_by_its_name(build, tmp_path, variable):
    job = f"job{os.getpid()}"
    program = shutil.copy(build / "helpers/hung-threads", tmp_path / f"{job}-with-a-long-name")
    with running(program, "wait_for_ever", env={variable: job}) as inside, \
            running(program, "wait_for_ever", env={variable: job + "1"}) as outside:
        def pids(*arguments):
            report = stacks_json(build, *arguments, "-n", 2, env={**os.environ, variable: job})
            return {thread["pid"] for thread in report["threads"]}
        assert pids("--job", job) == {inside.pid}
        assert pids("--name", program) == {inside.pid, outside.pid}


def test_a_stopped_process_is_said_to_be_and_stays_so(build):
    with scene(build, "compute") as target:
        target.send_signal(signal.SIGSTOP)
        wait_for("a stop", lambda: status_field(target.pid, "State") == "T")
        [thread] = stacks_json(build, target.pid, "-n", 3)["threads"]
        assert status_field(target.pid, "State") == "T"
    assert thread["verdict"] == "blocked" and thread["evidence"].startswith("stopped")


@pytest.mark.sanitized
@pytest.mark.parametrize("arguments, status, message", [
    ([], 2, "give either process ids"),
    (["1", "--json", "--svg"], 2, "choose one of"),
    (["1", "--samples", "1"], 2, "--samples must be from 2"),
    (["1", "--interval", "soon"], 1, "--interval: "),
    (["ring"], 1, '"ring" is not a process id'),
    (["2147483647"], 1, "there is no process 2147483647"),
    (["--job", "no such job"], 1, "matches --job no such job"),
])
def test_bad_arguments_are_named(build, arguments, status, message):
    result = stacks(build, *arguments)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def watching(build, pid):
    return running(build / "bin/tacet", "stacks", pid, "--watch", "50ms", "--brief", n_ready=0,
                   stderr=subprocess.PIPE)


@pytest.mark.sanitized
def test_a_watch_lasts_as_long_as_the_work_and_then_reports(build):
    with scene(build, "compute_until_input") as target, watching(build, target.pid) as watch:
        with pytest.raises(subprocess.TimeoutExpired):
            watch.wait(1)
        target.stdin.close()
        assert watch.communicate(timeout=30)[0].endswith(" spins in broken_push\n")


def test_a_watch_ends_with_its_target(build):
    with scene(build, "compute") as target, watching(build, target.pid) as watch:
        wait_until_sampling(watch.pid)
        target.kill()
        assert "no thread is left" in watch.communicate(timeout=30)[1]


def test_a_watch_takes_neither_one_long_sleep_nor_a_suspension_for_a_hang(build):
    with running("sleep", 1000, n_ready=0) as sleeper, scene(build, "compute") as suspended:
        suspended.send_signal(signal.SIGSTOP)
        with watching(build, sleeper.pid) as first, watching(build, suspended.pid) as second:
            with pytest.raises(subprocess.TimeoutExpired):
                first.wait(1)
            assert second.poll() is None
