"""Each row of docs/job-limits.md, under a cap on memory that the daemon inherits, and on time. The
sanitizers need more address space than that, so these tests never run under them."""

import contextlib
import json
import socket
import subprocess

import pytest

from joblab import MIB
from joblab.fixtures import make_lab
from joblab.queues import Queue
from stacklab import running, wait_until_asleep
from test_stacks_merge import report, thread

CAP = ["prlimit", f"--as={512 * MIB}", "timeout", "20"]


@pytest.fixture(scope="module")
def capped(programs):
    """One daemon for all, which must outlive every refusal. Job 1 is a held array."""
    for lab in make_lab(programs, "user"):
        lab.prefix = [*lab.prefix, *CAP]
        queue = Queue(lab)
        queue.submit("true", "-h -t 1-10000000")
        pid = queue.pid()
        yield queue
        assert queue.pid() == pid and queue.states()[0] == (1, "hqw")
        queue.close()


def repeat(text, count):
    return f"yes -- '{text}' | head -n {count}"


def letters(count):
    return f"$(head -c {count} /dev/zero | tr '\\0' x)"


@pytest.mark.parametrize("line, cause", [
    ("yes | qsub", "limit of 4194304 bytes"),
    ("yes | qsub -@ - -b y true", "limit of 1048576 bytes"),
    ("mkdir big; cd big; yes | head -c 2M >.sge_request; qsub -b y true", "limit of 1048576"),
    ("echo -@ self >self; qsub -@ self -b y true", "limit is 32 files"),
    (f": >0; for i in 1 2 3; do {repeat('-@ ', 9999)} | sed s/$/$((i - 1))/ >$i; done; qsub -@ 3",
     "limit is 32 files"),
    (f"{repeat('#$ -v BIG', 300000)} | BIG={letters(100000)} qsub", "variables is 4194304 bytes"),
    ("seq -f '#$ -l r%.0f=1' 200000 | qsub", "resources is 100"),
    (f"qsub -l h={letters(1000)} -b y true", "longer than 1000 bytes"),
    (f"{repeat('#$ -hold_jid 1,1,1,1,1,1,1,1', 100000)} | qsub", "-hold_jid is 100000 jobs"),
    (f"qsub -b y true $({repeat('argument', 70000)})", "arguments is 1048576 bytes"),
    (f"qsub -N {letters(201)} -b y true", "1 to 200 bytes"),
    (f"qsub -o {letters(4096)} -b y true", "output is 4095 bytes"),
    ("qsub -t 1-10000001 -b y true", "from 1 to 10000000"),
    ("qsub -pe smp 1-10000000 -b y true", "to 9999999"),
    ("qhold $(yes 1 | head -n 100001)", "list of jobs is 100000"),
    (f"qdel {letters(1001)}", "pattern is 1000 bytes"),
    (f"qstat -u {letters(65537)}", "users is 65536 bytes"),
    ("qrls 1.1-10000000:2", "10000 tasks that are picked by a step"),
    ("qrls $(seq -f 1.%.0f 10001)", "10000 ranges of tasks"),
    ("tr '\\0' x </dev/zero | qacct -f /dev/stdin", "longer than the limit of 1048576 bytes"),
    ("echo old | gzip >old.gz; qacct -f old.gz", "compressed"),
    ("printf 'a\\rb\\r' >mac; qacct -f mac", "CR alone"),
    ("qacct -d soon", "invalid option"),
    ("tacet-execd --slots 16385", "from 1 to 16384"),
    ("tacet run --slots 2000000000 true", "allows only"),
    ("tacet run --binding linear:65537 true", "to 65536"),
    ("tacet run --mem 2000000T true", "is not a size"),
    ("tacet run --time 3651d true", "longer than the limit"),
    ("tacet run --on-hang kill --hang-after 31d true", "longer than the limit"),
    (f"tacet run --report {letters(300)}.json true", "File name too long"),
    ("tacet stacks --samples 100001 $$", "from 2 to 100000"),
    ("tacet stacks --interval 61m $$", "longer than the limit"),
    ("tacet stacks --watch 31d $$", "longer than the limit"),
    ("yes | head -c 1M >huge; truncate -s 1025M huge; tacet stacks --merge huge",
     "limit of 1073741824 bytes"),
], ids=lambda value: value[:24])
def test_past_a_limit_is_a_refusal(capped, line, cause):
    result = capped.run(line)
    assert result.returncode not in (0, 124) and cause in result.stdout + result.stderr


def test_a_bad_hang_time_in_a_jobs_variables_is_ignored(capped):
    capped.out("qsub -cwd -sync y -e said -v TACET_HANG_AFTER=31d -b y true")
    assert "ignored: 31d is longer than the limit" in capped.text("said")


def ask(queue, line):
    """The daemon's answer to a line that no q command would send; None if it hangs up."""
    with socket.socket(socket.AF_UNIX) as caller:
        caller.settimeout(20)
        caller.connect(str(next(queue.folder.glob("run/queue*/socket"))))
        try:
            caller.sendall(line.encode() + b"\n")
            return json.loads(caller.makefile().readline() or "null")
        except ConnectionError:
            return None


def test_many_unfinished_requests_cannot_fill_the_daemons_memory(capped):
    with contextlib.ExitStack() as stack:
        for _ in range(30):
            caller = stack.enter_context(socket.socket(socket.AF_UNIX))
            caller.connect(str(next(capped.folder.glob("run/queue*/socket"))))
            caller.sendall(b" " * (17 * MIB))
        assert "usage: alter" in ask(capped, json.dumps(["alter"]))["text"]


def test_the_socket_takes_no_request_past_its_limits(capped):
    assert ask(capped, " " * (25 * MIB)) is None
    assert "over 200000" in ask(capped, "[" + "[]," * (7 * MIB) + "[]]")["text"]
    assert "usage: alter" in ask(capped, json.dumps(["alter", *[""] * 1001]))["text"]
    job = "id=1\nname=a\ncommand=a\nhome=/\nsubmit_folder=/\nmin_slots=1\nmax_slots=1\n"
    for more, cause in [("script=" + "x" * (4 * MIB + 1), "a script is 4194304"),
                        ("environment=\n" * 500000, "variables is 4194304"),
                        ("resources=q=a\n" * 101, "resources is 100"),
                        ("holds=\n" * 1000000, "arguments is 1048576")]:
        assert cause in ask(capped, json.dumps(["alter", job + more]))["result"]["refusals"][0]
    # The ids that a pattern of holds stood for are no part of the options.
    assert ask(capped, json.dumps(["alter", job + "after=1234567\n" * 100000]))["text"] == \
        "modified job 1\n"


def test_no_command_keeps_the_daemon_for_long_or_fills_it(capped):
    capped.out(f"for i in $(seq 110); do qsub -h -N many -b y true; done; BIG={letters(100000)}"
               "; export BIG; for i in $(seq 17); do qsub -h -N large -b y "
               + "-v BIG " * 40 + "true; done")
    assert "10000000 comparisons" in capped.run("qhold $(yes many | head -n 99999)").stderr
    assert "descriptions of jobs is 67108864" in capped.run("qstat -j large").stderr
    capped.out("qalter -p -1 large; qdel many large")


def test_long_lists_take_no_memory(capped):
    assert capped.out("qstat -g d --json | head -n 2").startswith('[\n  {"id": 1,')
    line = ":".join(["7"] * 45)
    assert capped.out(f"yes {line} | qacct -f /dev/stdin --json | head -n 2").startswith("[\n  {")


def stacks(build, *arguments, **options):
    return subprocess.run([*CAP, build / "bin/tacet", "stacks", *map(str, arguments)],
                          capture_output=True, text=True, **options)


def test_many_threads_are_sampled_in_little_room_and_too_many_are_refused(build):
    with running(build / "helpers/workload", "sleepers", 0, 2000) as target:
        found = json.loads(stacks(build, "--json", "--samples", 2, target.pid).stdout)
        refusal = stacks(build, "--samples", 2500, target.pid)
    assert len(found["threads"]) == 2001
    assert refusal.returncode == 1 and "5000000 samples in all" in refusal.stderr


def test_a_deep_stack_is_cut(build):
    with running(build / "helpers/hung-threads", "deep_stack") as target:
        wait_until_asleep(target.pid)
        found = json.loads(stacks(build, "--json", "--samples", 2, target.pid).stdout)
    stack = found["threads"][0]["stacks"][0]
    assert len(stack["frames"]) - len(stack["inlined"]) == 256 and stack["frames"][-1] == "descend"


def test_a_report_with_a_deeper_stack_than_any_sampler_writes_is_refused(build):
    stack = {"count": 1, "frames": ["f"] * 4097, "locations": ["l"] * 4097, "inlined": []}
    result = stacks(build, "--merge", input=report(thread(0, stacks=[stack])))
    assert result.returncode == 1 and "at most 4096 frames" in result.stderr


@pytest.mark.parametrize("command", ["tacet-execd", "tacet-starter", "tacet run", "tacet stacks",
                                     "tacet queue", "tacet qsub", "tacet qstat"])
def test_every_program_tells_its_version(capped, command):
    version = capped.out("tacet --version").split()[1]
    assert capped.out(f"{command} --version") == f"{command} {version}\n"
