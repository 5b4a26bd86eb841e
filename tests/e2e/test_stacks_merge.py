"""Joining the reports of many nodes."""

import json
import xml.etree.ElementTree as ElementTree

import pytest

from stacklab import stacks, stacks_json, stacks_text

pytestmark = pytest.mark.sanitized


def thread(rank, where="PMPI_Barrier", line=10, **changes):
    stack = {"count": 100, "frames": [where, "main"], "inlined": [],
             "locations": ["libmpi.so.40+0x10", f"/src/solver.c:{line}"]}
    return {"host": f"node{rank // 64}", "pid": 100 + rank % 64, "tid": 100 + rank % 64,
            "name": "solver", "rank": rank, "verdict": "spinning", "waits": "MPI" in where,
            "where": where, "call": None, "evidence": "", "cpu_percent": 100, "stacks": [stack],
            **changes}


def report(*threads, **changes):
    return json.dumps({"version": 1, "ranks": 0, "threads": threads, **changes}) + "\n"


def summary_of(build, text):
    return stacks_json(build, "--merge", input=text)["summary"]


def test_one_rank_in_ten_thousand_is_named_and_drawn(build):
    nodes = [[thread(rank, "push" if rank == 7000 else "PMPI_Barrier")
              for rank in range(first, first + 64)] for first in range(0, 10240, 64)]
    text = "".join(report(*node, ranks=10240) for node in reversed(nodes))
    assert summary_of(build, text) == \
        "rank 7000 spins in push; ranks 0-6999,7001-10239 wait in MPI_Barrier"
    picture = ElementTree.fromstring(stacks_text(build, "--merge", "--svg", input=text))
    assert "push: rank 7000" in picture.itertext()


def test_ranks_in_the_same_call_are_told_apart_by_the_line_that_made_it(build):
    assert summary_of(build, report(thread(0), thread(1, line=20), thread(2))) == (
        "rank 1 waits in MPI_Barrier at solver.c:20; ranks 0,2 wait in MPI_Barrier at solver.c:10")


def test_a_node_that_sent_nothing_is_pointed_out(build):
    assert summary_of(build, report(thread(1), thread(4), ranks=7)) == \
        "ranks 1,4 wait in MPI_Barrier; ranks 0,2-3,5-6 were not sampled"


def test_a_rank_is_known_by_its_most_telling_thread(build):
    helper = thread(0, "poll", tid=101, verdict="blocked", cpu_percent=0)
    worker = thread(0, "solve", tid=102, verdict="progressing")
    assert summary_of(build, report(thread(0), helper)) == "rank 0 waits in MPI_Barrier"
    assert summary_of(build, report(thread(0), helper, worker)) == "rank 0 progresses in solve"


def test_a_report_given_twice_counts_once_and_merging_again_changes_nothing(build):
    once = stacks_text(build, "--merge", "--json", input=report(thread(0), thread(1)) * 2)
    assert json.loads(once)["threads"] == [thread(0), thread(1)]
    assert stacks_text(build, "--merge", "--json", input=once) == once


def test_a_reformatted_file_reads_the_same(build):
    saved = "\ufeff" + json.dumps(json.loads(report(thread(0))), indent=2).replace("\n", "\r\n")
    assert summary_of(build, saved) == "rank 0 waits in MPI_Barrier"


def test_hostile_names_stay_text(build):
    text = report(thread(0, "</text><script>\x1b[2J\n;", host="\x1b]0;x\x07"))
    for form in ([], ["--folded"], ["--svg"]):
        output = stacks_text(build, "--merge", *form, input=text)
        assert "\x1b" not in output and "\x07" not in output
    assert not [tag for tag in ElementTree.fromstring(output).iter() if "script" in tag.tag]


@pytest.mark.parametrize("text, message", [
    ("", "-: it is empty"),
    (report(thread(0)) + "0: " + report(thread(1)), "-:2: "),
    (report(thread(0))[:-20], "give each node a file with --output"),
    ('{"exit_code": 0}', "it has no threads"),
    (report(thread(0), ranks="n/a"), "count of ranks is not"),
    (report(version=2), "its version is not 1"),
    (report(thread(0, verdict="happy")), "threads[0]: the verdict is not"),
    (report(thread(0) | {"rank": -2}), "the rank is not"),
    (report(thread(0, stacks=[{"count": 1, "frames": [1], "locations": [], "inlined": []}])),
     "frame 0 lacks its name"),
    ("[" * 5000, "depth"),
], ids=range(10))
def test_bad_input_is_refused_with_its_cause(build, text, message):
    result = stacks(build, "--merge", input=text)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr
