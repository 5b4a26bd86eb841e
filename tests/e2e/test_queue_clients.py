"""The queue against real clients, and qsub beside the real one."""

import json
import re
import shlex
import subprocess

import pytest

from joblab import NOBODY, ROOT, become
from joblab.queues import Queue

pytestmark = pytest.mark.heavy

SNAKEFILE = """
rule all:
    input: "sum.txt", "failing.txt", "cancelled.txt"
rule part:
    output: "part{n}.txt"
    shell: "echo {wildcards.n} >{output}"
rule sum:
    input: expand("part{n}.txt", n=[1, 2, 3])
    output: "sum.txt"
    threads: 2
    shell: "echo $(cat {input}) on $NSLOTS >{output}"
rule failing:
    output: "failing.txt"
    shell: "exit 3"
rule cancelled:
    output: "cancelled.txt"
    shell: "echo $JOB_ID >cancelled.up; sleep 600"
"""
# As Snakemake's profiles for Grid Engine do it: qstat, and then qacct with no second try.
STATUS = """#!/bin/sh
if qstat -j $1 >/dev/null 2>&1; then echo running
elif qacct -j $1 | grep -q '^exit_status  0 '; then echo success
else echo failed; fi
"""


def test_snakemake_runs_a_workflow_with_a_failing_and_a_cancelled_step(queue):
    (queue.folder / "Snakefile").write_text(SNAKEFILE)
    (queue.folder / "status").write_text(STATUS)
    (queue.folder / "status").chmod(0o755)
    queue.lab.environment["CI"] = "true"  # or it sleeps for 10 s between its looks at the queue
    snakemake = queue.start(
        "snakemake --jobs 4 --keep-going --latency-wait 1 --cluster-status ./status "
        "--cluster-cancel qdel --cluster 'qsub -terse -cwd -V -S /bin/bash -pe smp {threads} "
        "-l h_vmem=1G -binding linear:{threads}' 2>&1")
    queue.out(f"qdel {queue.await_start('cancelled')}")
    log = snakemake.communicate(timeout=200)[0]
    assert snakemake.returncode == 1 and queue.text("sum.txt") == "1 2 3 on 2\n"
    assert set(re.findall(r"Error in rule (\w+)", log)) == {"failing", "cancelled"}


BATCHTOOLS = """
library(batchtools)
reg <- makeRegistry("registry")
reg$cluster.functions <- makeClusterFunctionsSGE("sge-simple", fs.latency = 1)
batchMap(function(x) { if (x == 3) stop("no"); if (x == 4) Sys.sleep(600); x * x }, 1:4)
submitJobs(resources = list(queue = "all.q"))
invisible(waitForJobs(1:3, sleep = 0.2))
cat("queued", findOnSystem()$job.id, "\\n")
invisible(killJobs(4))
cat("results", unlist(reduceResultsList()), "errors", findErrors()$job.id, "\\n")
"""


def test_batchtools_maps_a_function_and_kills_a_job(queue):
    said = queue.out("USER=$(id -un) Rscript -", BATCHTOOLS)
    assert "queued 4 \n" in said and "results 1 4 errors 3 \n" in said
    queue.drain()


# Submits each case, and prints its status, its output and what qstat -j says of it.
TRY_CASES = r"""
import json, subprocess
def sh(line):
    done = subprocess.run(line, shell=True, capture_output=True, text=True, errors="replace",
                          stdin=subprocess.DEVNULL, timeout=60)
    return [done.returncode, done.stdout, done.stderr]
for name in ["a.sh", "b.sh", "pre.sh", "job.sge", "job.sh"]:
    open(name, "w").write("true\n")
results = []
for kind, _, text in json.load(open("cases.json")):
    if kind == "D":
        for escape, character in [("\\n", "\n"), ("\\r", "\r"), ("\\t", "\t")]:
            text = text.replace(escape, character)
        open("case.sh", "w").write(text + "\ntrue\n")
        results.append(sh("qsub -h case.sh") + [sh("qstat -j '*'")[1]])
    else:
        results.append(sh(text) + [""])
    sh("qdel -u $(id -un)")
print(json.dumps(results))
"""
COMPARED = ["job_name", "cwd", "merge", "notify", "stdout_path_list", "stderr_path_list",
            "shell_list", "job-array tasks", "parallel environment", "priority"]
# What Grid Engine refuses for want of configuration, and docs/queue.md says that we take.
TAKEN_BY_US = "unknown queue|parallel environment .* does not exist|project|mem_req|fthread"
CAUSES = "unknown resource|not a time value|can never be met|not a valid|must not contain|" \
         "do not expand|takes y or n"


def facts(sheet):
    pairs = (line.partition(":") for line in sheet.splitlines())
    return {key: value.strip() for key, _, value in pairs if key in COMPARED}


def test_each_form_of_qsub_gives_what_grid_engine_gives_or_better(user, shared_data):
    if (root := become("root")) is None:
        pytest.skip("needs root, or sudo without a password")
    cases = [line.split(" | ", 2) for line in (shared_data / "qsub-cases.txt").read_text()
             .splitlines() if not line.startswith(";")]
    (user.scratch / "cases.json").write_text(json.dumps(cases))
    theirs = json.loads(subprocess.check_output(
        [*root, "env", "GE_SLOTS=64", ROOT / "tests/peers/with-gridengine", *NOBODY, "env", "-C",
         user.scratch, f"HOME={user.scratch}", "PATH=/usr/lib/gridengine:/usr/bin:/bin",
         "/usr/bin/python3", "-c", TRY_CASES], timeout=200))
    subprocess.run([*root, "find", user.scratch, "-mindepth", "1", "!", "-name", "cases.json",
                    "-delete"], check=True)
    queue = Queue(user, slots=64)
    user.environment["TACET_MEMORY"] = "4T"
    ours = json.loads(queue.out(f"/usr/bin/python3 -c {shlex.quote(TRY_CASES)}"))
    queue.close()

    def without_ids(said):
        return re.sub(r"(?m)^warning.*\n|(^|(?<=[Jj]ob )|(?<=array ))\d+", "", said)

    for (_, title, _), real, own in zip(cases, theirs, ours, strict=True):
        print(real[0], own[0], title, own[2].strip().replace("\n", " "), sep=" | ")
        if own[0] and "submitted" not in own[1]:
            assert re.search(CAUSES, own[2]), title
            assert own[0] == real[0] or "can never be met" in own[2], title
        elif real[0] and "submitted" not in real[1]:
            assert re.search(TAKEN_BY_US, real[2]), title
        else:
            assert (own[0], without_ids(own[1])) == (real[0], without_ids(real[1])), title
            assert facts(own[3]) == facts(real[3]), title
