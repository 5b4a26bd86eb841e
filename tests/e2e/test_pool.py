"""The pool's tests on other processors, its model, and proof that both catch what they must."""

import shutil
import subprocess

import pytest

from cross import PROCESSORS, ROOT, build_and_run

POOL_FILES = ["lifo.h", "lifo.c", "pool.h", "pool.c"]
EMULATED = [pytest.param(name, marks=pytest.mark.heavy) for name in PROCESSORS if name != "native"]


def run_pool_tests(processor, scratch, fault=None, **environment):
    """fault is a piece of lifo.h and what replaces it."""
    base = scratch / "base"
    base.mkdir()
    for name in POOL_FILES:
        shutil.copy(ROOT / "src/base" / name, base)
    if fault:
        text = (base / "lifo.h").read_text()
        assert text.count(fault[0]) == 1
        (base / "lifo.h").write_text(text.replace(*fault))
    sources = [ROOT / "tests/unit/base/test_pool.c", *base.glob("*.c")]
    return build_and_run(processor, sources, scratch, scratch, **environment)


@pytest.mark.parametrize("processor", ["native", *EMULATED])
def test_the_pool_passes_its_tests(processor, tmp_path):
    result = run_pool_tests(processor, tmp_path)
    assert result.returncode == 0, result.stderr
    assert "9 tests passed" in result.stderr


@pytest.mark.parametrize("processor", ["native", *EMULATED])
def test_the_watchdog_catches_a_swap_that_never_succeeds(processor, tmp_path):
    expects_the_wrong_value = ("&top, pushed,", "&(uint64_t){~top}, pushed,")
    result = run_pool_tests(processor, tmp_path, expects_the_wrong_value, WATCHDOG_SECONDS="1")
    assert result.returncode != 0
    assert result.stderr.endswith("watchdog: a thread spins\n")


@pytest.mark.parametrize("processor", ["native", *EMULATED])
def test_the_tests_catch_a_removed_tag(processor, tmp_path):
    result = run_pool_tests(processor, tmp_path, (" + LIFO_ONE_TAG;", ";"))
    *_, test, failure = result.stderr.splitlines()
    assert test == "a_stalled_pop_notices_that_the_top_went_and_came_back"
    assert "failed" in failure


def check_model(scratch, threads, rounds, *faults):
    defines = [f"-D{name}" for name in (f"N_THREADS={threads}", f"N_ROUNDS={rounds}", *faults)]
    subprocess.run(["spin", *defines, "-a", ROOT / "tests/spin/lifo.pml"], cwd=scratch, check=True)
    subprocess.run(["gcc", "-O1" if threads > 2 else "-O0", "-w", "-DNP", "-DNOFAIR", "pan.c", "-o",
                    "pan"], cwd=scratch, check=True)
    output = subprocess.run(["./pan", "-l", "-n"], cwd=scratch, capture_output=True,
                            text=True).stdout
    assert "max search depth too small" not in output
    return output


@pytest.mark.parametrize("threads, rounds", [(2, 3), pytest.param(3, 1, marks=pytest.mark.heavy)])
def test_the_model_holds(threads, rounds, tmp_path):
    output = check_model(tmp_path, threads, rounds)
    assert "errors: 0" in output and "Search not completed" not in output, output


@pytest.mark.parametrize("fault, finding", [("NO_TAG", "assertion violated"),
                                            ("SWAP_NEVER_SUCCEEDS", "non-progress cycle (at")])
def test_the_model_check_catches(fault, finding, tmp_path):
    assert finding in check_model(tmp_path, 2, 3, fault)
