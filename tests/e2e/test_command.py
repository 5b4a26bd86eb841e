"""The tacet command itself."""

import subprocess


def test_an_unknown_command_is_named_and_the_known_ones_are_listed(build):
    result = subprocess.run([build / "bin/tacet", "frobnicate"], capture_output=True, text=True)
    assert result.returncode == 2
    assert 'no command "frobnicate"' in result.stderr
    assert "fabric" in result.stderr
