"""The supervisor under real Grid Engine and real Slurm, for an ordinary user."""

import json
import os
import shlex
import shutil
import subprocess

import pytest

from joblab import NOBODY, ROOT, become
from test_docs import commands_of

pytestmark = [pytest.mark.heavy,
              pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")]

MPI_PROGRAM = """
#include <mpi.h>
#include <stdio.h>
int main(void) {
    int rank, sum;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&(int){rank + 1}, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("sum %d\\n", sum);
    return MPI_Finalize();
}
"""
SCRIPTS = {
    "count": "getconf _NPROCESSORS_ONLN; exit 3",
    "signals": "trap 'echo warned' USR1; cut -d' ' -f5 /proc/$$/stat >id; mv id up\n"
               "sleep 2 & wait; wait; sleep 0.2",
    "crash": "echo started; kill -SEGV $PPID; sleep 0.3; echo survived; exit 4",
    "hang": "exec perl -e 'pipe(R, W); <R>'",
}
PRELUDE = """
export OMPI_MCA_btl=self,vader OMPI_MCA_pml=ob1 OMPI_MCA_osc=^ucx OMPI_MCA_mtl=^ofi,psm,psm2
export OMPI_MCA_oob_tcp_if_include=lo
HANG=TACET_ON_HANG=kill,TACET_HANG_AFTER=1s
await() { for i in $(seq 600); do [ -e $1 ] && return; sleep 0.1; done; }
"""


def run_under(lab, cluster, setting, script):
    prefix = become("root")
    if prefix is None:
        pytest.skip("needs root, or sudo without a password")
    for name, text in SCRIPTS.items():
        (lab.scratch / name).write_text(f"#!/bin/bash\n{text}\n")
        (lab.scratch / name).chmod(0o755)
    subprocess.run(["mpicc", "-x", "c", "-o", lab.scratch / "mpi", "-"], input=MPI_PROGRAM,
                   text=True, check=True)
    kept = " ".join(f'{name}="${name}"' for name in [
        "PATH", "SLURM_CONF", "SGE_ROOT", "SGE_CELL", "SGE_QMASTER_PORT", "SGE_EXECD_PORT"])
    inner = (f"exec {shlex.join(NOBODY)} env -i -C {lab.scratch} {kept} HOME={lab.scratch} "
             f"TACET_STATE_DIR={lab.scratch} bash -c {shlex.quote(PRELUDE + script)}")
    result = subprocess.run([*prefix, "env", setting, ROOT / "tests/peers" / cluster, "sh", "-c",
                             inner], capture_output=True, text=True, timeout=200)
    print(result.stdout, result.stderr)
    subprocess.run([*prefix, "chmod", "-R", "a+rwX", lab.scratch], check=True)
    return dict(line.split("=", 1) for line in result.stdout.splitlines() if "=" in line)


def report(lab, name):
    return json.loads((lab.scratch / "reports" / f"{name}.json").read_text())


def text(lab, name):
    return (lab.scratch / name).read_text()


GRID_ENGINE = """
PATH=/usr/lib/gridengine:$PATH
q() { name=$1; shift; qsub -V -cwd -S /bin/bash -j y -o $name.out -N $name "$@" >/dev/null; }
q count count
q words -b y 'echo $((1 + 2));' echo 4
q bare -b y -shell n /bin/echo '$((1 + 2))'
q killed -b y 'kill -TERM $$'
q crash crash
q hang -v $HANG hang
q fault -v TACET_CPU_VIEW=mounts,TACET_REPORT=/proc/nowhere count
q limit -l h_rt=3 hang
q signals -l s_rt=1 signals
q mpi -pe smp 2 -b y mpirun -np 2 ./mpi
mkdir group; (cd group; q group ../signals; await up; kill -USR1 -- -$(cat up))
for i in $(seq 600); do [ "$(qstat)" ] || break; sleep 0.2; done
sleep 1
awk -F: '!/^#/ { print $5 "=" $12 " " $13 }' $SGE_ROOT/default/common/accounting
"""


def test_under_grid_engine(user):
    endings = run_under(user, "with-gridengine", f"GE_STARTER={user.programs}/bin/tacet-starter",
                        GRID_ENGINE)
    assert text(user, "count.out") == "1\n" and endings["count"] == "0 3"
    assert (report(user, "sge-1")["exit_code"], len(report(user, "sge-1")["cpus"])) == (3, 1)
    assert text(user, "words.out") == "3\n4\n" and text(user, "bare.out") == "$((1 + 2))\n"
    assert endings["killed"] == "100 143"
    assert text(user, "crash.out").count("started") == 1
    assert text(user, "crash.out").endswith("survived\n") and endings["crash"] == "0 4"
    assert report(user, "sge-6")["ended_by"] == "hang" and "No progress" in text(user, "hang.out")
    assert endings["fault"] == "0 3" and "no report was saved" in text(user, "fault.out")
    assert endings["limit"] == "37 137" and report(user, "sge-8")["wall_seconds"] >= 1
    # One signal to the group, at a known moment, shows that the supervisor doubles none.
    assert "warned" in text(user, "signals.out")
    assert text(user, "group/group.out").count("warned") == 1
    assert text(user, "mpi.out") == "sum 3\nsum 3\n" and endings["mpi"] == "0 0"


SLURM = """
echo step=$(srun -n1 ./count 2>/dev/null; echo $?)
sbatch -Q -W -n1 -o batch.out count; echo batch=$?
echo input=$(echo hello | srun -n2 cat)
srun -n1 sh -c 'kill -TERM $$' 2>/dev/null; echo killed=$?
echo crash=$(srun -n1 ./crash 2>/dev/null; echo $?)
srun -n1 --export=ALL,$HANG ./hang 2>hang.err; echo hang=$?
echo mpi=$(srun -n2 --mpi=pmix ./mpi)
sbatch -Q -W -n2 -o mpirun.out --wrap 'mpirun ./mpi; srun -n2 getconf _NPROCESSORS_ONLN'
sbatch -Q -W -n1 -o signals.out -J signals signals & await up; scancel -b -s USR1 -n signals; wait
rm up; srun -n1 -J signals ./signals >step.out & await up; scancel -s USR1 -n signals; wait
"""


def test_under_slurm(user):
    found = run_under(user, "with-slurm",
                      f"SLURM_PLUGSTACK=optional {user.programs}/lib/spank_tacet.so", SLURM)
    assert found == {"step": "1 3", "batch": "3", "input": "hello hello", "killed": "143",
                     "crash": "started survived 4", "hang": "124", "mpi": "sum 3 sum 3"}
    assert text(user, "batch.out") == "1\n" and "No progress" in text(user, "hang.err")
    for name in ["slurm-1.0.0", "slurm-2"]:
        assert (report(user, name)["exit_code"], len(report(user, name)["cpus"])) == (3, 1)
    assert text(user, "mpirun.out").startswith("sum 3\nsum 3\n")
    assert text(user, "signals.out") == text(user, "step.out") == "warned\n"


HUNG_JOB = """
PATH={bin}:$PATH; echo localhost >hosts
JOB=$(sbatch --parsable -n2 -o ring.out --wrap 'mpirun ./ring both_receive')
for i in $(seq 600); do [ "$(grep -sc ready ring.out)" = 2 ] && break; sleep 0.1; done
"""


def test_the_manuals_commands_for_a_hung_job(user, build):
    shutil.copy(build / "helpers/hung-mpi", user.scratch / "ring")
    commands = [line for line in commands_of(ROOT / "docs/hung-jobs.md") if "prog" not in line
                and "$!" not in line]
    look = "{line} >{i} || echo failed={i}; cp stacks.*.json {i}.json\n"
    found = run_under(user, "with-slurm", "SLURM_PLUGSTACK=",
                      HUNG_JOB.format(bin=user.programs / "bin")
                      + "".join(look.format(line=line, i=i) for i, line in enumerate(commands))
                      + "scancel $JOB")
    summary = "ranks 0-1 wait in MPI_Recv"
    assert found == {} and len(commands) == 4
    for name in ["0", "1.json", "2.json", "job.svg"]:
        assert summary in text(user, name)
