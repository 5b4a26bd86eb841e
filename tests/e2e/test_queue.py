"""The one-node queue, through Grid Engine's commands."""

import re
import xml.etree.ElementTree as xml
from pathlib import Path

import pytest

from joblab import is_alive
from watching import wait_for

pytestmark = pytest.mark.sanitized


def test_a_job_is_bound_to_its_slots_and_has_grid_engines_variables(queue):
    said = queue.out("qsub -cwd -N env -j y -v A=1,B -sync y",
                     "env; getconf _NPROCESSORS_ONLN; test -d $TMPDIR && touch $TMPDIR/left\n")
    assert said == 'Your job 1 ("env") has been submitted\nJob 1 exited with exit code 0.\n'
    *lines, n_cpus = queue.text("env.o1").splitlines()
    found = dict(line.split("=", 1) for line in lines)
    wanted = {"JOB_ID": "1", "JOB_NAME": "env", "NSLOTS": "1", "SGE_TASK_ID": "undefined",
              "A": "1", "B": "", "ENVIRONMENT": "BATCH", "SGE_O_WORKDIR": str(queue.folder)}
    assert wanted.items() <= found.items() and n_cpus == "1"
    assert not Path(found["TMPDIR"]).parent.exists() and "TACET_SLOTS" not in found
    record = queue.text(f"{found['SGE_ROOT']}/default/common/accounting").splitlines()[-1]
    assert len(record.split(":")) == 45 and record.split(":")[4:6] == ["env", "1"]
    assert "\nexit_status  0 " in queue.out("tacet qacct -j 1")


def test_a_slot_range_takes_what_is_free(queue):
    line = "qsub -sync y -cwd -l h_vmem=500M -pe threaded 1-6 -binding linear:6 -o out -b y "
    queue.out(line + "'echo $NSLOTS; cut -d\" \" -f2 $PE_HOSTFILE'")
    assert queue.text("out") == "2\n2\n"


def test_a_binding_that_names_a_core_is_followed_and_a_wider_one_is_explained(queue):
    queue.out("qsub -sync y -cwd -j y -o out -binding explicit:0,0:0,1 -b y true")
    assert "bound to its slots" in queue.text("out")
    assert "none of linear" in queue.run("qsub -binding round:2 -b y true").stderr


@pytest.mark.parametrize("mark, newline", [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_the_interpreter_line_is_honoured_however_the_script_was_saved(queue, mark, newline):
    lines = ["#!/usr/bin/env perl", "#$ -cwd -o out", 'print "@ARGV";', ""]
    (queue.folder / "1 job.pl").write_bytes((mark + newline.join(lines)).encode())
    queue.out("qsub -sync y '1 job.pl' 'a  b' -c")
    assert queue.text("out") == "a  b -c"


def test_bytes_that_are_not_text_reach_the_job_unchanged(queue):
    queue.out(r"""X=$(printf 'a\377\n\\b') qsub -V -cwd -sync y -o out""", 'printf %s "$X"\n')
    assert (queue.folder / "out").read_bytes() == b"a\xff\n\\b"


def test_the_command_line_beats_directives_and_those_beat_the_defaults(queue):
    (queue.folder / ".sge_request").write_text("# defaults\r\n-N a -l h_rt=5 -P mine\r\n")
    job = queue.submit("#$ -N b -l h_rt=6,mf=1G\ntrue", "-h -l mem_free=2G")
    shown = queue.json("qstat", "-j", job)[0]
    assert (shown["job_name"], shown["project"]) == ("b", "mine")
    assert shown["hard resource_list"] == "h_rt=6,mem_free=2G"


def test_options_can_come_from_a_pipe(queue):
    queue.out("echo -N piped -h | qsub -@ /dev/stdin -b y true")
    queue.out("echo -P changed | qalter -@ /dev/stdin piped")
    assert queue.json("qstat", "-j", "piped")[0]["project"] == "changed"


def test_a_dollar_in_a_name_is_not_expanded_again(queue):
    queue.out("qsub -cwd -sync y -N 'a$HOSTNAME' -o '$JOB_NAME.$JOB_ID' -b y true")
    assert queue.text("a$HOSTNAME.1") == ""


@pytest.mark.parametrize("options, status, cause", [
    ("-pe smp 3 -b y true", 1, "3 slots can never be granted"),
    ("-pe smp 2 -l h_vmem=3G -b y true", 1, "h_vmem is for each slot"),
    ("-l h_vmem=500 -b y true", 1, "unit missing"),
    ("-l gpu=1 -b y true", 1, 'unknown resource "gpu"'),
    ("-l arch=sparc -b y true", 1, "can never be met"),
    ("-N a:b -b y true", 1, "not a valid job name"),
    ("-t 0-3 -b y true", 7, "range of tasks"),
    ("-nonsense", 2, "-nonsense"),
    ("-pe smp", 2, "must be followed by"),
    ("absent.sh", 14, "No such file"),
    ("/bin/true", 14, "add -b y"),
])
def test_a_refusal_names_its_cause(queue, options, status, cause):
    result = queue.run(f"qsub {options}")
    assert (result.returncode, result.stdout) == (status, "") and cause in result.stderr
    assert queue.states() == []


def test_endings_are_recorded_as_grid_engine_records_them(queue):
    hog = "perl -e '$a = q(x) x 2e8; sleep 60'"
    cases = [("exit 3", "", (0, 3)), ("kill -TERM $$", "", (100, 143)),
             ("sleep 60", "-l h_rt=1", (37, 137)), (hog, "-N hog -l h_rss=20M", (37, 137)),
             ("trap 'exit 5' USR1; sleep 60 & wait", "-l s_rt=1", (0, 5)),
             ('[ $RESTARTED = 1 ] || exit 99', "", (0, 0))]
    jobs = [queue.submit(script, options) for script, options, _ in cases]
    assert [queue.ending(job) for job in jobs] == [ending for *_, ending in cases]
    assert [record["failed"] for record in queue.records(jobs[-1])] == [25, 0]
    assert "memory" in queue.text("hog.e4")
    assert queue.run("qsub -cwd -sync y -b y no-such-program").returncode == 127


def test_a_job_whose_output_cannot_be_opened_waits_in_the_error_state(queue):
    result = queue.run("qsub -cwd -sync y -o logs/ -b y echo hello")
    assert result.returncode == 1 and "logs does not exist" in result.stderr
    assert queue.states() == [(1, "Eqw")] and "can't open output" in queue.out("qstat -j 1")
    queue.out("mkdir logs; qmod -cj 1")
    assert queue.ending(1) == (0, 0) and queue.text("logs/echo.o1") == "hello\n"


def test_qstat_has_grid_engines_columns_and_says_why_a_job_waits(queue):
    assert queue.out("qstat") == ""
    queue.gated("a_very_long_name", "-pe smp 2")
    queue.submit("true", "-N 'a<b' -t 1-10:3")
    queue.submit("true", "-hold_jid 'a_very*'")
    queue.await_start("a_very_long_name")
    rows = queue.out("qstat").splitlines()[2:]
    date = r"\d\d/\d\d/\d{4} \d\d:\d\d:\d\d"
    assert re.fullmatch(rf"      1 0.50000 a_very_lon .{{12}} r     {date} all.q@.{{24}}     2 +",
                        rows[0])
    assert rows[1].split()[4::4] == ["qw", "1-10:3"] and rows[2].split()[4] == "hqw"
    assert len(queue.out("qstat -s p -g d").splitlines()) == 2 + 5
    listing = xml.fromstring(queue.out("qstat -xml"))
    assert [name.text for name in listing.findall("job_info/job_list/JB_name")] == ["a<b", "STDIN"]
    assert xml.fromstring(queue.out("qstat -xml -j 1")).find(".//JB_job_number").text == "1"
    assert "waits for 1 slot; 2 of 2" in queue.out("qstat -j 2")
    assert "waits for the end of job 1" in queue.out("qstat -j 3")
    wait_for("usage", lambda: re.search(r"usage         1: .* vmem=[1-9]", queue.out("qstat -j 1")))
    assert queue.json("tacet", "stacks", "--job", 1, "--samples", 2)["threads"]
    gone = queue.run("qstat -j 9")
    assert (gone.returncode, gone.stderr) == (1, "Following jobs do not exist: \n9\n")
    assert "$pe_slots" in queue.out("qconf -sp smp") and " 4.0G " in queue.out("qhost")


def test_qstat_shows_the_io_of_a_job_that_still_runs(queue):
    job = queue.submit("head -c 3000000 /dev/zero >/dev/null\n"
                       "exec perl -e 'syswrite STDOUT, q(x) x 4e6; sleep 600'", "-o /dev/null")
    wait_for("I/O", lambda: any(task["io_bytes"] >= 10_000_000
                                for task in queue.json("qstat", "-j", job)[0]["running"]))


def test_qdel_ends_every_process_and_fails_a_waiting_qsub(queue):
    waiter = queue.start("qsub -cwd -sync y -b y 'setsid sleep 600 & echo $! >a.up; wait'")
    sleeper = queue.await_start("a")
    assert queue.out("qdel 1").endswith(" has registered the job 1 for deletion\n")
    assert waiter.communicate(timeout=60)[1] == "Job 1 was deleted.\n" and waiter.returncode == 1
    assert queue.ending(1) == (100, 137) and not is_alive(sleeper)
    result = queue.run("qdel 1")
    assert (result.returncode, result.stdout) == (1, 'denied: job "1" does not exist\n')


def test_notify_warns_before_the_kill(queue):
    job = queue.submit("trap 'echo warned; exit' USR2; echo $$ >a.up; sleep 600 & wait",
                       "-notify -o out")
    queue.await_start("a")
    queue.out(f"qdel {job}")
    assert queue.ending(job)[0] == 100 and queue.text("out") == "warned\n"


def test_holds_priorities_and_alterations_decide_the_order(queue):
    queue.gated("gate", "-pe smp 2")
    note = "echo $JOB_NAME >>order"
    for options in ["-N low -p -5", "-N held -h", "-N plain", "-N after -hold_jid low", "-N up"]:
        queue.submit(note, f"-pe smp 2 {options}")
    queue.out("qalter -p 9 up")
    assert "wait for itself" in queue.run("qalter -hold_jid after low").stdout
    assert 'no job "typo"' in queue.run("qsub -verify -hold_jid typo -b y true").stderr
    assert "could not be scheduled" in queue.run("qsub -now y -b y true").stderr
    queue.open("gate")
    wait_for("the held job alone", lambda: queue.states() == [(3, "hqw")])
    queue.out("qrls held")
    queue.drain()
    assert queue.text("order").split() == ["up", "plain", "low", "after", "held"]


def test_arrays_keep_their_cap_and_follow_each_other_task_by_task(queue):
    queue.submit("mkdir lock && sleep 0.02 && rmdir lock && touch $SGE_TASK_ID.done",
                 "-N first -t 1-4 -tc 1 -h")
    queue.submit("test -e $SGE_TASK_ID.done", "-t 1-4 -hold_jid_ad first -o 'out.$TASK_ID'")
    queue.out("qrls 1.1-3")
    wait_for("the last tasks", lambda: [row["tasks"] for row in queue.json("qstat")] == ["4", "4"])
    queue.out("qdel 2 -t 4; qrls 1")
    assert [record["exit_status"] for record in queue.records(1) + queue.records(2)] == [0] * 7
    assert sorted(path.name for path in queue.folder.glob("out.*")) == ["out.1", "out.2", "out.3"]


def test_a_short_job_backfills_and_an_endless_one_waits_behind_a_wide_one(queue):
    queue.gated("narrow", "-l h_rt=1:00:00")
    wide, endless = queue.submit("true", "-pe smp 2"), queue.submit("true")
    assert queue.ending(queue.submit("true", "-l h_rt=600")) == (0, 0)
    assert queue.states() == [(1, "r"), (wide, "qw"), (endless, "qw")]
    assert f"behind job {wide}" in queue.out(f"qstat -j {endless}")


def test_memory_is_scheduled(queue):
    queue.gated("big", "-l mem_free=3G")
    assert "of memory" in queue.out(f"qstat -j {queue.submit('true', '-l h_vmem=2G')}")


def test_a_job_can_ask_for_a_report(queue):
    queue.out("qsub -cwd -sync y -v TACET_REPORT=reports -b y true")
    assert queue.lab.report("reports/1.1.json")["exit_code"] == 0


def test_qacct_takes_a_field_that_is_no_number_for_zero(queue):
    (queue.folder / "odd").write_text(":".join(["nan"] * 12 + ["inf"] * 33) + "\n")
    record = queue.json("qacct", "-f", "odd")[0]
    assert (record["failed"], record["exit_status"], record["cpu"]) == (0, 0, 0)
    assert "\nfailed       0 " in queue.out("qacct -f odd -j nan")
