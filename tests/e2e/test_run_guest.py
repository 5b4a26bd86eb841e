"""What the host may lack: each kind of cgroup alone, swap, and sockets, nodes and threads."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from joblab import MIB, ROOT

pytestmark = pytest.mark.heavy

MACHINE = """-accel tcg -cpu Nehalem -m 1G -nodefaults -display none -no-reboot
    -smp 8,sockets=2,cores=2,threads=2
    -object memory-backend-ram,id=a,size=512M -numa node,memdev=a,cpus=0-3
    -object memory-backend-ram,id=b,size=512M -numa node,memdev=b,cpus=4-7
    -drive file=swap,format=raw,if=none,id=swap,cache=unsafe -device nvme,serial=swap,drive=swap
    -serial file:console -serial file:findings -initrd initrd"""


@pytest.fixture(scope="module")
def image(programs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    tree = folder / "tree"
    for name in ["bin", "dev", "etc", "proc", "sys", "tmp", "usr/bin"]:
        (tree / name).mkdir(parents=True)
    for name in ["bin", "lib", "helpers"]:
        shutil.copytree(programs / name, tree / "tacet" / name)
    shutil.copy(ROOT / "tests/jobs/guest-init", tree / "init")
    shutil.copy(shutil.which("busybox"), tree / "bin")
    (tree / "bin/sh").symlink_to("busybox")
    hwloc = shutil.copy(shutil.which("hwloc-calc"), tree / "usr/bin")
    linked = subprocess.check_output(["ldd", programs / "bin/tacet-run", hwloc], text=True)
    for library in map(Path, re.findall(r"(/\S+) \(0x", linked)):
        (tree / library.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
        shutil.copy(library, tree / library.relative_to("/"))
    subprocess.run("chmod -R a+rX . && find . | cpio --quiet -o -H newc -R 0:0 >../initrd"
                   " && truncate -s 512M ../swap", shell=True, cwd=tree, check=True)
    return folder


@pytest.fixture(scope="module", params=["v2", "v1"])
def guest(image, request):
    kernel = max((ROOT / "build/peers/boot").glob("vmlinuz-*"))
    options = f"console=ttyS0 quiet panic=-1 cgroups={request.param}"
    options += " cgroup_no_v1=all" if request.param == "v2" else ""
    subprocess.run(["qemu-system-x86_64", *MACHINE.split(), "-kernel", kernel, "-append", options],
                   cwd=image, check=True, timeout=300)
    print((image / "console").read_text(errors="replace"))
    lines = (line.split(" ", 1) for line in (image / "findings").read_text().splitlines())
    return {"version": request.param, **{name: json.loads(text) for name, text in lines}}


@pytest.mark.parametrize("name", ["counts", "counts-unfenced"])
def test_cpus_4_and_5_of_8_appear_as_0_and_1(guest, name):
    seen = guest[name]
    assert seen.pop("current") in (0, 1)
    assert seen == {"get_nprocs": 2, "online": 2, "configured": 8, "affinity": 2, "bits_below": 2,
                    "thread_bits_below": 2, "syscall_bits_below": 2, "thread_on_first": "4",
                    "pinned_to_first": "4", "pinned_to_last": "5", "pinned_beyond": "4"}


def test_the_kernels_numbers_stay_where_they_are_needed(guest):
    assert guest["pair"]["cpus"] == guest["hwloc"] == [4, 5]
    assert guest["online"] == "4-5"


def test_the_cpuset_fences_and_the_cgroup_counts(guest):
    assert "pinned_to_first" not in guest["counts-without-view"]
    assert set(guest["pair"]["means"]["cgroup"].values()) == {guest["version"]}
    assert 0.29 <= guest["pair"]["cpu_seconds"] < 1


def test_neighbours_get_whole_cores_within_one_node(guest):
    assert [job["cpus"] for job in guest["neighbours"]] == [[0], [4, 6], [2]]


def test_shared_pages_count_once(guest):
    assert guest["shared"]["ended_by"] == "exit"
    assert guest["shared"]["peak_memory_bytes"] == pytest.approx(50 * MIB, abs=4 * MIB)


def test_the_kernel_ends_a_job_that_outruns_the_samples(guest):
    assert (guest["backstop"]["ended_by"], guest["backstop"]["samples"]) == ("memory", 1)
    assert guest["backstop"]["limit"]["used"] > 32 * MIB


def test_processes_that_peak_together_between_samples_are_added(guest):
    assert guest["spike"]["peak_memory_bytes"] == pytest.approx(80 * MIB, abs=6 * MIB)


@pytest.mark.parametrize("name, source", [
    ("swapped", "cgroup"), ("swapped-no-cgroup", "proc"), ("swapped-and-forked", "pss")])
def test_swapped_pages_count_once(guest, name, source):
    assert guest[f"{name}-swap"] > 80 * MIB
    assert guest[name]["means"]["memory"] == source
    assert guest[name]["peak_memory_bytes"] == pytest.approx(150 * MIB, rel=0.02)


def test_swap_is_no_way_round_the_limit(guest):
    assert guest["swapped-too-much"]["ended_by"] == "memory"


@pytest.mark.parametrize("name, memory", [("delegated", "v2"), ("crowded", "none"),
                                          ("chosen", "v2")])
def test_v2_gives_controllers_only_to_a_group_with_no_other_process(guest, name, memory):
    if guest["version"] != "v2":
        pytest.skip("v1 has no such rule")
    groups = guest[name]["means"]["cgroup"]
    assert (groups["cpu_time"], groups["memory"]) == ("v2", memory)
    assert guest[name]["peak_memory_bytes"] == pytest.approx(20 * MIB, abs=2 * MIB)


def test_nothing_is_left_even_by_a_killed_supervisor(guest):
    assert (guest["orphans-before"], guest["orphans-after"], guest["groups-left"]) == (1, 0, 0)
