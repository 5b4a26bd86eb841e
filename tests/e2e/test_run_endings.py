"""How a job starts and ends, what passes through the supervisor, and its reports."""

import contextlib
import html.parser
import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

from joblab import ROOT, become, held, is_alive, named
from stacklab import descendants
from watching import wait_for

pytestmark = pytest.mark.sanitized

# Prints its pid from a new session, after a double fork and with no environment.
ESCAPE = "(env -i setsid sh -c 'echo $$ >escaped.new; mv escaped.new escaped; exec sleep 99' &);" \
         "until [ -e escaped ]; do sleep 0.01; done"


def escaped(owner):
    return int((owner.scratch / "escaped").read_text())


def cgroups_of(pid):
    names = {line.rpartition("/")[2] for line in Path(f"/proc/{pid}/cgroup").read_text().split()}
    return [path for name in names if name.startswith("tacet-")
            for path in Path("/sys/fs/cgroup").glob(f"**/{name}")]


@pytest.mark.parametrize("script, code, ended_by", [
    ("exit 0", 0, "exit"), ("exit 3", 3, "exit"), ("kill -TERM $$", 143, "signal")])
def test_the_exit_status_passes_through(user, script, code, ended_by):
    assert user.run("sh", "-c", script).returncode == code
    assert (user.report()["exit_code"], user.report()["ended_by"]) == (code, ended_by)


def test_streams_and_arguments_pass_through(user):
    result = user.run("-q", "--", "sh", "-c", 'cat; echo "$@" >&2; ls /proc/$$/fd', "sh",
                      "--", "--mem", input="in\n")
    assert (result.stdout, result.stderr) == ("in\n0\n1\n2\n", "-- --mem\n")


def test_the_job_inherits_the_callers_signal_settings(user):
    def ignore():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    show = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    outside = subprocess.run(user.as_user(*show), preexec_fn=ignore, capture_output=True, text=True)
    inside = user.run(*show, preexec_fn=ignore)
    assert (inside.returncode, inside.stdout) == (0, outside.stdout)


@pytest.mark.parametrize("text, mode, code, message", [
    (None, 0, 127, "No such file"), ("#!/bin/sh\n", 0o644, 126, "Permission denied"),
    ("#!/bin/sh\r\n", 0o755, 127, "CRLF")])
def test_a_command_that_cannot_run_is_explained(user, text, mode, code, message):
    if text:
        (user.scratch / "script").write_text(text)
        (user.scratch / "script").chmod(mode)
    result = user.run("./script")
    assert result.returncode == user.report()["exit_code"] == code
    assert message in result.stderr


@pytest.mark.parametrize("options, message", [
    ("--mem 400", "unit missing"), ("--mem lots", "--mem: \"lots\" is not a size"),
    ("--time 0", "--time"), ("--time -1", "--time"), ("--slots 0", "--slots"),
    ("--slots 9999", "allows only"), ("--warn NOPE", "not a signal"), ("--method x", "auto, pss"),
    ("--binding spiral", "is not linear"), ("--report x.txt", ".json or .html"),
    ("--report no/x.json", "No such file"), ("--cgroup .", "not a cgroup"), ("--what", "--what")])
def test_a_bad_option_is_refused_before_anything_runs(user, options, message):
    result = user.run(*options.split(), "echo", "ran")
    assert (result.returncode, result.stdout) == (125, "")
    assert message in result.stderr


@pytest.mark.parametrize("name", ["TERM", "USR2", "INT"])
def test_a_signal_to_the_supervisor_reaches_the_job(user, name):
    with user.start("perl", "-e", f"$SIG{{{name}}} = sub {{ exit 7 }}; $| = 1;"
                    'print "ready\\n"; sleep 1 while 1') as job:
        user.kill(name, job.pid)
    assert job.returncode == 7


def test_the_terminal_is_the_jobs_and_ctrl_c_arrives_once(user):
    script = """$| = 1; $SIG{INT} = sub { $count++ }; open TTY, "</dev/tty" or die;
        print "ready\\n"; sleep 1 until $count; print "again\\n"; $word = <TTY>;
        print "$count $word"; $SIG{INT} = "DEFAULT"; kill INT, $$"""
    command = user.command("-q", "perl", "-e", script)
    pid, terminal = pty.fork()
    if pid == 0:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell ignores it in background jobs
        os.execvp(command[0], command)
    with open(terminal, "r+b", 0) as screen:
        for awaited, typed in [(b"ready", b"\x03"), (b"again", b"word\n"), (b" word", b"")]:
            while awaited not in (line := screen.readline()):
                pass
            screen.write(typed)
        assert line == b"1 word\r\n"
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGINT


def test_no_process_outlives_its_job(owner):
    with owner.start("sh", "-c", f"{ESCAPE}; echo ready; cat"):
        groups = cgroups_of(escaped(owner))
    assert not is_alive(escaped(owner))
    assert owner.report()["leftovers_killed"] == 1
    assert not any(group.exists() for group in groups)


def test_a_process_that_keeps_forking_and_exiting_is_caught(owner):
    # The pipe ends only when its last holder has.
    owner.output("perl", "-e", "for (1 .. 1e5) { exit if fork; select undef, undef, undef, 0.001 }")
    assert owner.report()["wall_seconds"] < 30


def test_the_callers_other_children_are_left_alone(user):
    script = 'sleep 99 >/dev/null 2>&1 & echo $!; exec "$@"'
    result = subprocess.run(user.as_user("sh", "-c", script, "sh", user.tacet, "run", "true"),
                            capture_output=True, check=True)
    assert is_alive(int(result.stdout))
    user.kill("KILL", int(result.stdout))


@pytest.mark.parametrize("options", [[], ["--no-cgroup"]])
def test_the_next_supervisor_cleans_up_after_a_killed_one(owner, options):
    def notes():
        return subprocess.check_output(owner.as_user("sh", "-c", "cat run/jobs.*/* || true"),
                                       text=True, stderr=subprocess.DEVNULL)

    script = f"{ESCAPE}; (sleep 99 &); echo ready; cat"
    with contextlib.ExitStack() as stack:
        neighbour = stack.enter_context(owner.start(owner.workload, "hold", 1, 1))
        job = stack.enter_context(owner.start(*options, "--interval", "5ms", "sh", "-c",
                                              f"exec 2>/dev/null; {script}"))
        groups, members = cgroups_of(escaped(owner)), descendants(job.pid)
        wait_for("the note", lambda: groups or f"\n{escaped(owner)} " in notes())
        supervisor, = named("tacet-run", job.pid)
        owner.kill("KILL", supervisor)
        wait_for("the supervisor's end", lambda: not is_alive(supervisor))
        assert is_alive(escaped(owner))

        owner.output("true")
        assert not any(map(is_alive, members)) and not any(group.exists() for group in groups)
        assert named("workload", neighbour.pid)
    assert notes() == ""


def test_the_mark_finds_unseen_orphans_but_spares_a_job_that_was_handed_it(user):
    script = "sleep 0.1; sleep 99 & echo $! >escaped; echo $TACET_JOB; kill -KILL $PPID; exit"
    with subprocess.Popen(user.command("--no-cgroup", "--interval", "1h", "sh", "-c", script),
                          stdout=subprocess.PIPE, text=True) as job:
        mark = job.stdout.readline().strip()
    submitted = f"TACET_JOB={mark} {user.workload} hold 1 1; true"
    with held(*user.as_user("sh", "-c", submitted)) as scheduler:
        assert is_alive(escaped(user))
        user.output("true")
        assert not is_alive(escaped(user))
        assert is_alive(named("workload", scheduler.pid)[0])


def test_a_job_runs_even_with_nowhere_to_keep_its_note(user):
    user.environment["TACET_RUN_DIR"] = "/proc/nowhere"
    result = user.run("true")
    assert result.returncode == 0 and "set TACET_RUN_DIR" in result.stderr


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def test_reports_keep_a_strange_command_as_text(user):
    name = "<script>\x1b[2J\udcff&"
    (user.scratch / name).symlink_to("/bin/sleep")
    result = user.run("--report", "page.HTML", "--mem", "1G", f"./{name}", "0.1")
    assert "\\x1b[2J" in result.stderr and "\x1b" not in result.stderr
    assert user.report()["command"] == ["./<script>\x1b[2J\ufffd&", "0.1"]

    page = Page((user.scratch / "page.HTML").read_text())
    assert "<script>" in page.text
    assert not any(tag == "script" or {"src", "href"} & set(attrs) for tag, attrs in page.tags)
    memory, cpu = [attrs["d"] for _, attrs in page.tags if attrs.get("class") == "data"]
    assert memory.count("L") == cpu.count("H") == len(user.report()["timeline"]) > 1


def test_json_can_replace_the_summary(user):
    assert json.loads(user.run("--json", "true").stderr) == user.report()


def test_a_report_that_cannot_be_saved_fails_the_run_and_shows_the_summary(user):
    subprocess.run(user.as_user("mkdir", "gone"), check=True)
    result = user.run("-q", "--report", "gone/r.json", "rmdir", "gone")
    assert result.returncode == 125 and "gone/r.json" in result.stderr and "peak" in result.stderr


def test_a_hook_sees_the_job_at_each_sample(owner):
    output = subprocess.check_output(owner.as_user(owner.programs / "helpers/fork_supervisor", 500,
                                                   "sh", "-c", "sleep 99 & exec sleep 99"))
    report = json.loads(output)
    assert (report["ended_by"], report["at_sample"]) == ("time", 2)


def test_a_hook_can_stop_a_forked_job(user):
    script = '[ "$(getconf _NPROCESSORS_ONLN)" = 1 ] && echo ready && cat'
    with held(*user.as_user(user.programs / "helpers/fork_supervisor", 0,
                            "sh", "-c", script)) as job:
        user.kill("USR1", job.pid)
        assert json.load(job.stdout)["ended_by"] == "deleted"


@pytest.mark.heavy
@pytest.mark.parametrize("peer, submit", [
    ("with-slurm", "srun -c 1 {}"),
    ("with-gridengine", "qsub -b y -cwd {} && until qacct -j 1; do sleep 0.2; done")],
    ids=["slurm", "gridengine"])
def test_a_one_slot_job_of_a_real_scheduler_gets_one_cpu(user, peer, submit):
    if become("root") is None:
        pytest.skip("needs root")
    job = f"{user.tacet} run --report report.json true"
    subprocess.run([*become("root"), ROOT / "tests/peers" / peer, "sh", "-c",
                    f"cd {user.scratch} && {submit.format(job)}"], check=True, timeout=120)
    assert len(user.report()["cpus"]) == 1


def test_a_report_follows_a_link(user):
    (user.scratch / "report.json").symlink_to("kept.json")
    (user.scratch / "kept.json").touch()
    user.output("true")
    assert user.report("kept.json")["exit_code"] == 0
