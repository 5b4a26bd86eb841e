"""The wire codec's unit tests on s390x, where the host's byte order is the wire's."""

import pytest

from cross import ROOT, build_and_run

TESTS = sorted(ROOT.glob("tests/unit/wire/test_*.c"))


@pytest.mark.heavy
@pytest.mark.parametrize("test", TESTS, ids=[path.stem for path in TESTS])
def test_the_codec_passes(test, tmp_path):
    result = build_and_run("s390x", [test, *ROOT.glob("src/wire/*.c")], ROOT / "src", tmp_path)
    assert result.returncode == 0 and "tests passed" in result.stderr, result.stderr
