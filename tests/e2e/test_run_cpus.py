"""Which CPUs a job gets, and how many its programs count."""

import json
import os
import platform
import subprocess
import time

import pytest

from joblab import ROOT
from stacklab import mpi_environment

COUNT_CPUS = (ROOT / "tests/jobs/count_cpus.c").read_text()
REAL_CPUS = "sed -n 's/^Cpus_allowed_list:.//p' /proc/self/status"
LIBRARIES = f"/usr/lib/{platform.machine()}-linux-gnu"


def c_main(header, expression):
    return (f"#include <stdio.h>\n#include <{header}>\n"
            f'int main(void) {{ printf("%d\\n", (int)({expression})); }}')


# Each program's source, the file to hold it and the command that builds it.
SOURCES = {
    "asan": (COUNT_CPUS, "a.c", "gcc -D_GNU_SOURCE -fsanitize=address a.c"),
    "static": (COUNT_CPUS, "a.c", "gcc -D_GNU_SOURCE -static a.c"),
    "musl": (COUNT_CPUS, "a.c", "musl-gcc -D_GNU_SOURCE a.c"),
    "libnuma": (COUNT_CPUS, "a.c", "gcc -D_GNU_SOURCE a.c -Wl,--no-as-needed -lnuma"),
    "c++": (c_main("thread", "std::thread::hardware_concurrency()"), "a.cc", "g++ a.cc"),
    "openmp": (c_main("omp.h", "omp_get_max_threads()"), "a.c", "gcc -fopenmp a.c"),
    "jemalloc": ("#include <stdio.h>\nint mallctl(const char *, void *, size_t *, void *, size_t);"
                 'int main(void) { unsigned n; size_t size = sizeof n;'
                 ' mallctl("opt.narenas", &n, &size, 0, 0); printf("%u\\n", n); }',
                 "a.c", f"gcc a.c {LIBRARIES}/libjemalloc.so.2"),
    "openblas": ("int openblas_get_num_threads(void);\n"
                 + c_main("stdio.h", "openblas_get_num_threads()"),
                 "a.c", f"gcc a.c {LIBRARIES}/libopenblas.so.0"),
    "tbb": (c_main("tbb/info.h", "tbb::info::default_concurrency()"), "a.cc", "g++ a.cc -ltbb"),
    "go": ('package main\nimport ("fmt"; "runtime")\nfunc main() { fmt.Println(runtime.NumCPU()) }',
           "a.go", "GOCACHE=$PWD/cache go build -o a.out a.go"),
    "rust": ('fn main() { println!("{}", std::thread::available_parallelism().unwrap()) }',
             "a.rs", "rustc -o a.out a.rs"),
    "ring": ("""#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) {
    int rank, size, token = 0;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int lap = 0; lap < 10; lap++) {
        if (rank) MPI_Recv(&token, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        token++;
        MPI_Send(&token, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
        if (!rank) MPI_Recv(&token, 1, MPI_INT, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    char line[4096], cpus[4096];
    for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);)
        sscanf(line, "Cpus_allowed_list: %s", cpus);
    printf("%d %ld %s\\n", token, sysconf(_SC_NPROCESSORS_ONLN), cpus);
    return MPI_Finalize();
}""", "a.c", "mpicc.openmpi a.c"),
}


@pytest.fixture(scope="session")
def compiled(programs):
    def program(name):
        source, file, command = SOURCES[name]
        folder = programs / name
        if not folder.exists():
            folder.mkdir()
            (folder / file).write_text(source)
            subprocess.run(f"{command} && chmod 755 . a.out", shell=True, cwd=folder, check=True)
        return folder / "a.out"
    return program


def heavy(*values):
    return [pytest.param(value, marks=pytest.mark.heavy) for value in values]


def assert_coherent(owner, text):
    seen, real = json.loads(text), str(owner.cpus[0])
    counts = ["get_nprocs", "online", "affinity", "bits_below", "thread_bits_below",
              "syscall_bits_below"]
    assert [seen[key] for key in counts] == [1] * len(counts)
    assert seen["current"] == 0
    assert seen["pinned_to_first"] == seen["pinned_beyond"] == real
    return seen


def test_libc_numbers_the_grant_from_zero_in_every_call(one_cpu):
    seen = assert_coherent(one_cpu, one_cpu.output(one_cpu.programs / "helpers/count_cpus"))
    assert seen["thread_on_first"] == str(one_cpu.cpus[0])
    assert seen["configured"] == os.sysconf("SC_NPROCESSORS_CONF")
    assert one_cpu.report()["cpus"] == one_cpu.cpus


@pytest.mark.parametrize("name", ["asan", "musl"])
def test_other_builds_get_the_same_view(one_cpu, compiled, name):
    assert_coherent(one_cpu, one_cpu.output(compiled(name)))


def test_asan_survives_a_job_that_sets_its_own_options(one_cpu, compiled):
    assert_coherent(one_cpu, one_cpu.output("env", "ASAN_OPTIONS=verbosity=0", compiled("asan")))


@pytest.mark.parametrize("script", [
    "getconf _NPROCESSORS_ONLN",
    "nproc",
    "grep -c processor /proc/cpuinfo",
    "grep -c processor </proc/cpuinfo",
    "grep -c '^cpu[0-9]' /proc/stat",
    "awk '/^processor/ { last = $3 } END { print last + 1 }' /proc/cpuinfo",
    "/usr/bin/python3 -c 'import os; print(os.cpu_count())'",
    "/usr/bin/python3 -c 'import multiprocessing; print(multiprocessing.cpu_count())'",
    "perl -MPOSIX -e 'print sysconf(84)'",
    "hwloc-calc --number-of pu all",
    *heavy("Rscript -e 'cat(parallel::detectCores())'",
           "node -p 'os.cpus().length'",
           "node -p 'os.availableParallelism()'",
           "echo 'class A { public static void main(String[] a) {"
           " System.out.print(Runtime.getRuntime().availableProcessors()); } }' >A.java;"
           " java A.java")])
def test_a_command_counts_one_cpu(one_cpu, script):
    assert one_cpu.output("sh", "-c", script) == "1"


@pytest.mark.parametrize("name", ["c++", "openmp", "jemalloc",
                                  *heavy("openblas", "tbb", "go", "rust")])
def test_a_runtime_counts_one_cpu(one_cpu, compiled, name):
    one_cpu.environment["OMP_PROC_BIND"] = "true"
    assert one_cpu.output(compiled(name)) == "1"


def test_programs_that_know_the_topology_get_real_numbers_and_stay_inside(one_cpu, compiled):
    real = one_cpu.cpus[0]
    seen = json.loads(one_cpu.output(compiled("libnuma")))
    assert (seen["current"], seen["online"]) == (real, os.cpu_count())
    assert seen["pinned_to_first"] == str(real)
    assert one_cpu.output("hwloc-calc", "--physical-output", "-I", "pu", "all") == str(real)
    assert one_cpu.output("hwloc-bind", "pu:0", "--", "sh", "-c", REAL_CPUS) == str(real)


def test_a_monitor_that_rewinds_proc_stat_sees_it_move(one_cpu):
    script = """
import ctypes, os, time
libc = ctypes.CDLL(None)
libc.fopen.restype = ctypes.c_void_p
stream, line = ctypes.c_void_p(libc.fopen(b"/proc/stat", b"r")), ctypes.create_string_buffer(200)
file = open("/proc/stat", "rb", 0)
def by_stream(): libc.rewind(stream); libc.fgets(line, 200, stream); return line.value
def by_seek(): file.seek(0); return file.read(200)
def by_pread(): return os.pread(file.fileno(), 200, 0)
for read in by_stream, by_seek, by_pread:
    first = read()
    while read() == first: time.sleep(0.005)
"""
    one_cpu.output("--time", "20", "/usr/bin/python3", "-c", script)


def test_mounts_reach_static_programs_and_lscpu(one_cpu, compiled):
    if subprocess.run(one_cpu.as_user("unshare", "-Urm", "true")).returncode:
        pytest.skip("this host forbids user namespaces")
    assert json.loads(one_cpu.output(compiled("static")))["online"] == os.cpu_count()
    seen = json.loads(one_cpu.output("--cpu-view", "mounts", compiled("static")))
    assert (seen["online"], seen["configured"]) == (1, os.sysconf("SC_NPROCESSORS_CONF"))
    listed = one_cpu.output("--cpu-view", "mounts", "sh", "-c", "lscpu -p=cpu | grep -v '#'")
    assert listed == str(one_cpu.cpus[0])
    cleared = ["env", "-i", "grep", "-c", "^processor", "/proc/cpuinfo"]
    assert one_cpu.output("--cpu-view", "mounts", *cleared) == "1"
    assert not list(one_cpu.scratch.glob("tacet-cpus*"))


def test_the_view_can_be_turned_off_and_a_cpuset_still_fences(one_cpu):
    seen = json.loads(one_cpu.output("--cpu-view", "off", one_cpu.programs / "helpers/count_cpus"))
    assert (seen["online"], seen["affinity"]) == (os.cpu_count(), 1)
    fenced = one_cpu.report()["means"]["cgroup"]["cpuset"] != "none"
    assert not fenced or "pinned_to_first" not in seen


def test_a_grant_carried_to_other_cpus_is_ignored(user):
    user.environment.update(LD_PRELOAD=user.programs / "lib/libtacet-cpus.so", TACET_CPUS="8000")
    count = subprocess.check_output(user.as_user("getconf", "_NPROCESSORS_ONLN"))
    assert int(count) == os.cpu_count()


@pytest.mark.sanitized
def test_concurrent_jobs_of_any_user_get_different_cpus(two_cpus, user):
    user.cpus = two_cpus.cpus
    job = ["--slots", 1, user.workload, "hold", 1, 1]
    with two_cpus.start(*job):
        with user.start(*job):
            pass
        # The second job's CPU is free again.
        with user.start(*job, report="third.json"):
            pass
    assert sorted(two_cpus.report()["cpus"] + user.report()["cpus"]) == two_cpus.cpus
    assert user.report("third.json")["cpus"] == user.report()["cpus"]


def test_jobs_that_start_together_spread_evenly(two_cpus):
    owner, count = two_cpus, 8
    jobs = [subprocess.Popen(owner.command("-q", "--slots", 1, owner.workload, "hold", 1, 1,
                                           report=f"{i}.json"),
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE) for i in range(count)]
    assert [job.stdout.readline() for job in jobs] == [b"ready\n"] * count
    for job in jobs:
        job.communicate()
    cpus = sorted(owner.report(f"{i}.json")["cpus"][0] for i in range(count))
    assert cpus == sorted(owner.cpus * (count // 2))


@pytest.mark.parametrize("variable", ["NSLOTS", "SLURM_CPUS_PER_TASK"])
def test_another_schedulers_slots_cut_the_grant(two_cpus, variable):
    two_cpus.environment[variable] = "64"
    assert two_cpus.output("getconf", "_NPROCESSORS_ONLN") == "2"
    two_cpus.environment[variable] = "1"
    assert two_cpus.output("getconf", "_NPROCESSORS_ONLN") == "1"
    assert "the scheduler's job allows only 1" in two_cpus.run("--slots", 2, "true").stderr


def test_a_job_within_a_job_keeps_to_real_cpus(one_cpu):
    inner = [one_cpu.tacet, "run", "--report", "inner.json", "--slots", 1]
    assert_coherent(one_cpu, one_cpu.output(*inner, one_cpu.programs / "helpers/count_cpus"))
    assert one_cpu.report("inner.json")["cpus"] == one_cpu.cpus


@pytest.mark.sanitized
def test_a_binding_is_met_or_refused(one_cpu):
    assert one_cpu.output("--binding", "linear:1", "sh", "-c", REAL_CPUS) == str(one_cpu.cpus[0])
    result = one_cpu.run("--binding", "linear:2", "touch", "ran")
    assert result.returncode == 125 and "binding linear:2 cannot be met" in result.stderr
    assert not (one_cpu.scratch / "ran").exists()


@pytest.mark.parametrize("mode, busy", [("busy-threads", 12), ("idle-threads", None)])
def test_far_more_busy_threads_than_cpus_are_pointed_out(user, mode, busy):
    with user.start("--slots", 1, user.workload, mode, 0, 12):
        time.sleep(0.7)
    assert user.report()["excess_busy_threads"] == busy
    assert any("12 busy threads on 1 CPU" in note for note in user.report()["notes"]) == bool(busy)


def run_ring(owner, compiled, *options):
    """Each rank's token, count of CPUs and real CPUs. Binding is left to Open MPI and tacet."""
    owner.environment.update({
        name: value for name, value in mpi_environment(owner.scratch).items()
        if name.startswith("OMPI_") and "binding" not in name and "oversubscribe" not in name})
    output = owner.output("--slots", len(owner.cpus), "mpirun.openmpi", "-np", 2, *options,
                          compiled("ring"))
    return sorted(line.split() for line in output.splitlines())


def test_a_token_ring_runs_in_a_two_slot_job(two_cpus, compiled):
    assert [rank[:2] for rank in run_ring(two_cpus, compiled)] == [["20", "2"]] * 2


@pytest.mark.parametrize("options", [[], ["--bind-to", "core:overload-allowed"]])
def test_a_token_ring_stays_inside_a_one_slot_job(one_cpu, compiled, options):
    assert run_ring(one_cpu, compiled, *options) == [["20", "1", str(one_cpu.cpus[0])]] * 2
