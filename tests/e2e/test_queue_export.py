"""tacet-execd's metrics."""

import re
import subprocess
from pathlib import Path

import pytest

from lab.web import PEERS, Site
from watching import wait_for

NAME = '<b>"{}\''


@pytest.fixture
def site(queue):
    """With one job that runs, has used some CPU and keeps secrets, and one that is held."""
    site = Site()
    queue.lab.environment["TACET_HTTP_LISTEN"] = str(site.port)
    queue.submit("head -c 50000000 /dev/zero | md5sum; sleep 100 # hush",
                 "-l h_vmem=200M -v TOKEN=hush -N '" + NAME.replace("'", "'\\''") + "'")
    queue.submit("true", "-h")
    wait_for("its usage", lambda: any(s.value for s in site.samples("tacet_job_cpu_seconds_total")))
    return site


@pytest.mark.sanitized
def test_jobs_usage_is_exported_without_their_secrets(site, queue):
    [granted] = site.samples("tacet_job_memory_granted_bytes")
    assert granted.value == 200 << 20
    assert {"job_id": "1", "task": "1", "name": NAME}.items() <= granted.labels.items()
    answer = site.json("/api/jobs")
    [job] = answer["running"]
    assert (answer["jobs"], answer["slots_used"], job["name"], job["slots"]) == (2, 1, NAME, 1)
    assert "hush" not in site.text("/metrics") + site.text("/api/jobs")
    assert site.text("/healthz") == "ok\n"

    queue.out("qdel 1 2")
    queue.drain()
    assert site.samples("tacet_job_memory_bytes") == []
    queue.out("tacet queue stop")
    wait_for("the port's release", lambda: not site.is_up())


@pytest.mark.heavy
def test_promtool_passes_the_metrics_that_the_rules_name(site):
    metrics = site.text("/metrics")
    subprocess.run([PEERS / "promtool", "check", "metrics"], check=True, input=metrics.encode())
    rules = (Path(__file__).resolve().parents[2] / "examples/alerts.yml").read_text()
    assert all(name + "{" in metrics for name in re.findall(r"tacet_job_\w+", rules))
