"""Flags and opensm.conf, with no fabric."""

import subprocess

import pytest

from lab import OPENSM

pytestmark = pytest.mark.sanitized


@pytest.fixture
def run(build, tmp_path):
    """Every call also passes -c or --check-config, or fails, so none opens a device."""
    def run(text, *flags):
        (tmp_path / "opensm.conf").write_bytes(text.encode() if isinstance(text, str) else text)
        return subprocess.run([build / "bin/tacet-sm", "-F", "opensm.conf", "-P", "none", *flags],
                              cwd=tmp_path, capture_output=True, text=True)
    return run


@pytest.fixture
def written(run, tmp_path):
    def written(text, *flags):
        result = run(text, *flags, "-c", "out.conf")
        assert result.returncode == 0, result.stderr
        return (tmp_path / "out.conf").read_text()
    return written


def test_a_written_file_loads_back_and_only_its_owner_reads_it(written, tmp_path):
    first = written("log_prefix \"a # b\"\nsm_key 0x77", "-p", "9", "-R", "ftree,updn", "-l", "2")
    assert all(line in first.splitlines() for line in [
        'log_prefix "a # b"', "sm_key 0x0000000000000077", "sm_priority 9", "lmc 2"])
    assert written(first) == first
    assert (tmp_path / "out.conf").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("text", [
    "\ufeffsm_priority 5\r\nsweep_on_trap FALSE\r\n", "# banner\n\n  SM_Priority\t0x5 # why\n"
    "sweep_on_trap no", "sm_priority=5\nsweep_on_trap = \"false\"\nlog_file (null)\n"])
def test_a_file_reads_the_same_however_it_was_saved(written, text):
    assert written(text) == written("sm_priority 5\nsweep_on_trap FALSE\n") != written("")


@pytest.mark.parametrize("flags", ["-p 5 -n 8", "-p5 -maxsmps 8", "--prio 5 --maxsmps=8 -d2 -A"])
def test_flags_take_opensms_spellings_and_override_the_file(written, flags):
    assert written("sm_priority 1", *flags.split()) == written("sm_priority 5\nmax_wire_smps 8")


@pytest.mark.parametrize("text, cause", [
    ("\nsm_priority 99", "opensm.conf:2: sm_priority 99: expected a whole number from 0 to 15"),
    ("sweep_interval 10s", "opensm.conf:1: sweep_interval 10s: expected a whole number"),
    ("sm_priorty 5", "opensm.conf:1: there is no setting sm_priorty; did you mean sm_priority?"),
    ("routing_engine ftre", "try ftree"), ("console maybe", "one of off, local"),
    ("lmc", "needs a value"), ("sm_key secret", "sm_key (hidden)"),
    ("qos_sl2vl 0,1,99", "opensm.conf:1: qos_sl2vl 0,1,99: \"99\" is not a lane"),
    ("lmc 1".encode("utf-16"), "UTF-16"), ("#" * 2_000_000, "longer than the limit")],
    ids=lambda text: repr(text[:16]))
def test_the_check_fails_with_the_cause(run, text, cause):
    result = run(text, "--check-config")
    assert result.returncode == 1 and cause in result.stderr


@pytest.mark.parametrize("flag", ["--bogus", "-p99", "stray", "--lmc"])
def test_a_bad_flag_is_a_usage_error(run, flag):
    result = run("", "--check-config", flag)
    assert result.returncode == 2 and "--help" in result.stderr


def test_opensms_own_template_passes(run, tmp_path):
    subprocess.run([OPENSM, "-F", "/dev/null", "-c", tmp_path / "template"], check=True,
                   stdout=subprocess.DEVNULL)
    result = run((tmp_path / "template").read_text(), "--check-config")
    assert result.returncode == 0 and result.stderr == ""


def test_real_sites_files_pass(run, shared_data):
    files = sorted(shared_data.glob("configs/opensm-*.conf"))
    assert files
    for file in files:
        result = run(file.read_text(), "--check-config")
        assert result.returncode == 0, result.stderr


def test_nvidias_keys_get_one_summary_and_lost_protection_is_named(run):
    result = run("ar_mode 3\nvirt_enabled 2\nvs_key_enable 2\nn2n_key_enable 0x0\nscatter_ports 8\n"
                 "enable_quirks TRUE\ncc_key 0x5ec4e7", "--check-config", "--congestion_control")
    assert result.returncode == 0 and "5ec4e7" not in result.stderr
    vendor_key, congestion_key, summary = result.stderr.splitlines()
    assert "opensm.conf:3: SECURITY: vs_key_enable" in vendor_key
    assert "opensm.conf:7: SECURITY: cc_key" in congestion_key
    assert summary.endswith("here: ar_mode, virt_enabled, enable_quirks, --congestion_control")


def test_of_nvidias_list_of_ports_the_first_is_used(written):
    assert written("guid 0x21 , 0x22") == written("guid 0x21") != written("")


def test_writing_a_file_loses_nothing(run, written, tmp_path):
    text = written("", "--log_prefix", "", "-P", "/dev/null")
    assert "partition_config_file /dev/null" in text and run(text, "--check-config").returncode == 0
    assert "would lose the 1 keys" in run("ar_mode 3", "-c", "./opensm.conf").stderr
    assert (tmp_path / "opensm.conf").read_text() == "ar_mode 3"
    (tmp_path / "link").symlink_to("out.conf")
    run("lmc 3", "-c", "link")
    assert "lmc 3" in (tmp_path / "out.conf").read_text()
