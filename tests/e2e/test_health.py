"""Counters, the health commands and the web server, on ibsim."""

import json
import re
import socket
import subprocess
import sys
import xml.etree.ElementTree as xml
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from lab import Manager, wait_for
from lab.topologies import generate
from lab.web import PEERS, Site, browser
from model.harness import model_fabric

ROOT = Path(__file__).resolve().parents[2]
# sw0001's port 3 leads to sw0004's port 2.
CABLE = {("sw0001", 3), ("sw0004", 2)}
HOSTILE = {
    "sw0001": ('<img src=x onerror=alert(1)>"\'&\\n}\\', '<img src=x onerror=alert(1)>"\'&\\n}\\'),
    "node00003 HCA-1": ("</script>\x1b[2J\udcff\u202e", "</script>\\x1b[2J\ufffd\\u202e")}


def ends(link):
    return {(link[end]["description"], link[end]["port"]) for end in ("from", "to")}


def serving(fabric, config="", *flags):
    site = Site()
    sm = Manager(fabric, *flags, config=f"http_listen {site.port}\nlink_hold_down 0\n{config}").up()
    wait_for("the first reading", lambda: site.json("/api/status")["counters"]["sweeps"])
    return sm, site


@pytest.mark.sanitized
@pytest.mark.threaded
def test_an_injected_error_appears_under_its_cable(ibsim):
    fabric = ibsim("tree2 4")
    sm, site = serving(fabric, "", "--perfmgr", "--perfmgr_sweep_time_s", "1")
    fabric.set_counter("sw0004", 2, "PortCounters.SymbolErrorCounter", 412)
    sm.wait_for_line('SymbolErrorCounter 412 at "sw0004" (0x0002c90000000014) port 2 to "sw0001"')

    for [link] in sm.ask("errors")["links"], sm.ask("links", "--problems")["links"], \
            site.json("/api/errors")["links"], site.json("/api/problems")["links"]:
        assert ends(link) == CABLE and link["problems"] == ["errors"]
        assert (link["from"]["errors"], link["to"]["errors"]) == ({}, {"symbol_errors": 412})
    assert 'at "sw0004" port 2: SymbolErrorCounter 412\n' in sm.command("pm", "pe").stdout
    assert ends(sm.ask("links")["links"][0]) == ends(sm.ask("events")["events"][-1]) == CABLE

    [sample] = site.samples("tacet_port_symbol_errors_total")
    assert sample.value == 412 and sample.labels == {
        "guid": "0x0002c90000000014", "port": "2", "description": "sw0004",
        "peer_guid": "0x0002c90000000008", "peer_port": "3", "peer_description": "sw0001"}
    assert len(site.samples("tacet_port_transmit_bytes_total")) == 32
    sums = site.samples("tacet_port_cable_errors_total")
    assert sorted(sample.value for sample in sums) == 31 * [0] + [412]


@pytest.mark.sanitized
def test_only_perfmgr_clears_a_counter_and_the_total_outlasts_that(ibsim):
    fabric = ibsim("tree2 4")
    sm = Manager(fabric).up()

    def total_and_shown():
        [link] = sm.ask("errors", "sw0001")["links"]
        lid = fabric.lids()[0x2c90000000008]
        shown = re.search(r"PortRcvErrors:\.*(\d+)", fabric.run("perfquery", lid, 3).stdout)
        return link["from"]["errors"]["receive_errors"], int(shown[1])
    fabric.set_counter("sw0001", 3, "PortCounters.PortRcvErrors", 65535)
    assert total_and_shown() == (65535, 65535) and "65535+" in sm.command("errors").stdout
    sm.ask("perfmgr", "enable")
    fabric.set_counter("sw0001", 3, "PortCounters.PortRcvErrors", 65535)
    assert total_and_shown() == (65535, 0)
    fabric.set_counter("sw0001", 3, "PortCounters.PortRcvErrors", 7)
    assert total_and_shown() == (65542, 7)
    sm.ask("pm", "clear_counters")
    assert sm.ask("errors")["links"] == []


@pytest.mark.sanitized
def test_opensms_perfmgr_orders(ibsim):
    fabric = ibsim("tree2 4")
    sm = Manager(fabric, "--dump_files_dir", fabric.folder).up()
    for line, text in {
            "enable": "enabled, interval 180", "sweep_time 7": "interval 7", "sweep": "32 ports",
            "pc sw0001:3": "transmit_packets", "print_counters": '"node00007 HCA-1"',
            "print_errors": "0 of 16", "dump_redir": "No agent", "clear_redir": "32 ports",
            "clear_rm_nodes": "enabled", "set_rm_nodes": "enabled", "clear_inactive": "32 ports",
            "clear_query_cpi": "enabled", "set_query_cpi": "enabled", "help": "sweep_time",
            "dump_counters mach": "opensm_port_counters.log", "disable": "disabled"}.items():
        assert text in sm.command("pm", *line.split()).stdout, line
    rows = (fabric.folder / "opensm_port_counters.log").read_text().splitlines()
    assert len(rows) == 1 + 32 and len({row.count("\t") for row in rows}) == 1
    assert "1 to 86400" in sm.command("pm", "sweep_time", "0").stderr


@pytest.mark.sanitized
def test_path_follows_the_tables_and_traffic_is_counted(ibsim):
    fabric = ibsim("tree3 4 4")
    sm = Manager(fabric).up()
    lids = fabric.lids()
    source, target = lids[0x2c90300000009], lids[0x2c90300000041]
    trace = fabric.run("ibtracert", source, target).stdout
    hops = re.findall(r'^\[(\d+)\] -> .*"(.*)"', trace, re.M)
    for names in ("node00001", "node00015 HCA-1"), (source, "0x2c90300000041"):
        assert [(str(link["from"]["port"]), link["to"]["description"])
                for link in sm.ask("path", *names)["links"]] == hops and len(hops) == 6
    assert "no node has" in sm.command("path", "node00001", "node0001").stderr

    fabric.set_counter("sw0009", 2, "PortCountersExtended.PortXmitData", 10 ** 12)
    sm.ask("pm", "sweep")
    [link] = sm.ask("pm", "pc", "sw0009:2")["links"]
    assert link["from"]["counters"]["transmit_bytes"] // 10 ** 8 == 4 * 10 ** 4
    first, second = sm.ask("top", "2")["links"]
    assert first["load"] >= second["load"] > 0


def test_every_error_counter_is_found_at_the_next_reading(ibsim):
    """The switch's sums are asked first, so they must not hide any."""
    fabric = ibsim("tree2 4")
    sm = Manager(fabric).up()
    sm.ask("errors")
    for name in ("SymbolErrorCounter LinkErrorRecoveryCounter LinkDownedCounter PortRcvErrors "
                 "PortRcvRemotePhysicalErrors PortRcvSwitchRelayErrors PortXmitDiscards "
                 "PortXmitConstraintErrors PortRcvConstraintErrors LocalLinkIntegrityErrors "
                 "ExcessiveBufferOverrunErrors VL15Dropped").split():
        fabric.set_counter("sw0004", 2, f"PortCounters.{name}", 3)
        assert f"{name} 3" in sm.command("errors").stdout
    fabric.set_counter("sw0003", 1, "PortCounters.PortXmitWait", 10 ** 6)
    sm.ask("errors")
    assert sm.ask("links", "sw0003")["links"][0]["problems"] == ["congested"]


def test_a_slow_link_and_a_lost_one_are_flagged(ibsim):
    text = re.sub(r'(?m)^(.*(?:\(2c90300000011\)|"node00003 HCA-1" lid).*)4xEDR', r"\g<1>1xSDR",
                  generate("tree2", "4"))
    fabric = ibsim(text)
    sm, site = serving(fabric)
    fabric.cable("Unlink", "sw0001", 3)
    sm.settle()
    lost, slow = sm.ask("links", "--problems")["links"]
    assert ends(lost) == CABLE and lost["problems"] == ["down"]
    assert ("node00003 HCA-1", 1) in ends(slow) and slow["problems"] == ["degraded"]
    assert (slow["rate"], slow["capable_rate"]) == ("1xSDR", "4xQDR")
    fabric.cable("ReLink", "sw0001", 3)
    sm.settle()
    assert [s.labels["problem"] for s in site.samples("tacet_link_problem")] == ["degraded"]
    assert [event["kind"] for event in site.json("/api/events")["events"]
            if "from" in event and ends(event) == CABLE] == ["link_down", "link_up"]


@pytest.mark.sanitized
@pytest.mark.threaded
def test_the_server_only_reads_and_a_reload_moves_it_or_changes_nothing(ibsim):
    sm, site = serving(ibsim("tree2 4"), "sm_key 0x5ec2e7\nsa_key 0x5ec2e7\n")
    for method, path, status in [
            ("GET", "/healthz", 200), ("HEAD", "/metrics", 200), ("POST", "/api/status", 405),
            ("GET", "/etc", 404), ("GET", "/api/links?node=%ff%3Cb%3E", 404),
            ("GET", "/api/top?count=0", 400), ("GET", "/api/path?from=1", 400),
            ("GET", "/" + 50000 * "x", 414)]:
        assert site.request(path, method)[0].status == status, path[:40]
    everything = "".join(map(site.text, ["/metrics", "/api/status", "/api/events", "/api/map"]))
    assert "5ec2e7" not in everything and str(0x5ec2e7) not in everything
    for path in "/", "/page.js", "/map.js", "/page.css":
        assert not re.search("https?:", site.text(path))
    assert f"0100007F:{site.port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()

    with socket.create_server(("127.0.0.1", 0)) as taken:
        sm.reload(f"http_listen {taken.getsockname()[1]}")
    sm.reload("http_listen 127.0.0.1")
    assert sm.log.count("Reload failed") == 2 and site.text("/healthz") == "ok\n"
    other = Site()
    with site.stall(b"GET /metrics HTTP/1.1\r\n"):
        sm.reload(f"http_listen localhost:{other.port}")
    assert other.text("/healthz") == "ok\n" and not site.is_up()
    sm.reload("")
    assert not other.is_up()


@pytest.mark.sanitized
@pytest.mark.threaded
def test_stalled_clients_hold_up_neither_a_repair_nor_a_scrape(ibsim):
    fabric = ibsim("tree2 16")
    sm, site = serving(fabric)
    requests = [b"", b"GET /metr", 20 * b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n"]
    with ExitStack() as clients:
        for number in range(100):
            clients.enter_context(site.stall(requests[number % 3]))
        fabric.cable("Unlink", "sw0001", 12)
        sm.settle()
        assert site.samples("tacet_sm_repairs_total")[0].value == 1
        assert sm.stop() == 0


@pytest.mark.sanitized
@pytest.mark.threaded
def test_every_reader_gets_a_whole_answer_while_the_fabric_and_the_settings_change(ibsim):
    fabric = ibsim("dragonfly 3 1 2")
    sm, site = serving(fabric, "log_flags 0x43\n", "--dump_files_dir", fabric.folder)
    commands = ["topology", "links", "errors", "events", "lidbalance", "dump_portguid node",
                "path node00001 node00020", "pm pc sw0001:1", "pm"]
    pages = ["map", "links", "events", "top", "status", "path?from=node00001&to=node00020"]
    with ThreadPoolExecutor(6) as readers:
        for verb in "Unlink", "ReLink":
            answers = [readers.submit(site.samples, "tacet_sm_subnet_up")]
            answers += [readers.submit(sm.ask, *command.split()) for command in commands]
            answers += [readers.submit(site.json, f"/api/{page}") for page in pages]
            fabric.cable(verb, "sw0001", 4)
            sm.reload(sm.config.read_text())
            sm.ask("rebalance")
            assert all(answer.result() for answer in answers)
    assert sm.stop() == 0


def test_a_standby_is_healthy_and_shows_no_fabric(ibsim):
    fabric, site = ibsim("tree2 4"), Site()
    Manager(fabric, "-p", "9").up()
    standby = Manager(fabric, "--http_listen", site.port, name="standby", host="node00005 HCA-1")
    standby.wait_for_line("Entering STANDBY state")
    wait_for("its rest", lambda: site.request("/api/map")[0].status == 503)
    assert site.text("/healthz") == "ok\n" and "STANDBY" in standby.command("errors").stderr
    assert [s.labels["state"] for s in site.samples("tacet_sm_state") if s.value] == ["standby"]


def test_the_demo_can_stay_up_and_leaves_nothing(build):
    command = [sys.executable, "-B", "-m", "lab.demo", build, "../examples/fat-tree.net", "--stay"]
    with subprocess.Popen(command, cwd=ROOT / "tests", stdout=subprocess.PIPE, text=True) as demo:
        try:
            port = next(line for line in demo.stdout if "live page" in line).split(":")[-1]
            folder = next(line for line in demo.stdout if "TACET_RUN_DIR" in line).split("=")[1]
            site = Site(int(port.strip("/\n")))
            assert [link["problems"] for link in site.json("/api/problems")["links"]] == [
                ["errors"], ["down"]]
        finally:
            demo.terminate()
    assert not site.is_up() and not Path(folder.strip()).exists()


@contextmanager
def hostile_fabric(build, folder):
    """On the model, since ibsim cannot hold a quote."""
    text, site = generate("tree2", "4"), Site()
    for name, (raw, _) in HOSTILE.items():
        text = text.replace(f'# "{name}"', f'# "{raw}"')
    (folder / "fabric.net").write_text(text, errors="surrogateescape")
    with model_fabric(build, folder / "fabric.net") as fabric, \
            fabric.manager(build / "bin/tacet-sm", f"http_listen {site.port}") as sm:
        sm.wait_for_line("SUBNET UP")
        fabric.ask("cut S-0002c90000000008:2")
        wait_for("the repair", lambda: site.json("/api/problems")["links"])
        yield sm, site


def test_hostile_descriptions_stay_text(build, tmp_path):
    shown = [text for _, text in HOSTILE.values()]
    with hostile_fabric(build, tmp_path) as (sm, site):
        def command(*words):
            return subprocess.run([build / "bin/tacet", *words], check=True, capture_output=True,
                                  env={"TACET_RUN_DIR": str(sm.log.parent)}).stdout.decode()
        for text in command("fabric", "links"), command("fabric", "events"), sm.log.read_text():
            assert all(name in text for name in shown) and text.replace("\n", "").isprintable()
        for answer in json.loads(command("fabric", "links", "--json")), site.json("/api/links"):
            assert {name for name, _ in ends(answer["links"][0])} == set(shown)
        assert "<" not in site.text("/api/map")
        assert shown[0] in [name for name, *_ in site.json("/api/map")["nodes"]]
        [lost] = site.samples("tacet_link_problem")
        assert [lost.labels["description"], lost.labels["peer_description"]] == shown

        (tmp_path / "live.net").write_text(command("fabric", "topology"))
        command("route", tmp_path / "live.net", "--svg", tmp_path / "map.svg")
        drawn = list(xml.parse(tmp_path / "map.svg").iter())
        assert any("<img src=x" in (node.text or "") for node in drawn)
        assert not any(node.tag.endswith(("img", "script")) for node in drawn)


def shown_in(page, selector):
    return page.execute_script("return document.querySelector(arguments[0]).innerText", selector)


def await_text(page, selector, text):
    wait_for(f"{text} in {selector}", lambda: text in shown_in(page, selector))


def pixels_of(page, tone):
    """How many of the map's pixels have just this colour of the page's."""
    return page.execute_script("""
        const map = document.querySelector("#map");
        const colour = getComputedStyle(map).getPropertyValue("--" + arguments[0]).trim();
        const [r, g, b] = [1, 3, 5].map(at => parseInt(colour.substr(at, 2), 16));
        return new Uint32Array(map.getContext("2d").getImageData(0, 0, map.width, map.height)
            .data.buffer).filter(pixel => pixel === (255 << 24 | b << 16 | g << 8 | r) >>> 0).length
        """, tone)


@pytest.fixture(scope="module")
def chromium():
    with browser() as driver:
        yield driver


@pytest.fixture
def page(chromium):
    yield chromium
    faults = [line for line in chromium.get_log("browser")
              if line["level"] == "SEVERE" and line["source"] != "network"]
    chromium.get("about:blank")
    assert not faults


@pytest.mark.heavy
def test_the_page_follows_the_fabric(ibsim, page):
    fabric = ibsim("tree2 4")
    fabric.cable("Unlink", "node00006 HCA-1")
    sm, site = serving(fabric)
    page.get(site.url)
    await_text(page, "#problems", "Every link is well")
    wait_for("the map", lambda: pixels_of(page, "active"))
    assert "MASTER" in shown_in(page, "#state") and not pixels_of(page, "errors")

    sm.ask("hold", "on")
    fabric.cable("ReLink", "node00006 HCA-1")
    fabric.set_counter("sw0004", 2, "PortCounters.SymbolErrorCounter", 412)
    sm.settle()
    await_text(page, "#problems", "sw0001 port 3 ↔ sw0004 port 2\nerrors4xEDR\n"
                                  "at sw0004: symbol errors 412")
    await_text(page, "#held", "node00006 HCA-1")
    await_text(page, "#events", "Errors are rising")
    wait_for("the bad cable's colour", lambda: pixels_of(page, "errors"))
    page.find_element("id", "by-load").click()
    wait_for("the colours of load",
             lambda: pixels_of(page, "load0") and not pixels_of(page, "errors"))

    for name, button in ("00002", "node-from"), ("00007", "node-to"):
        page.find_element("id", "search").send_keys(f"{name} hca\n")
        await_text(page, "#node", f"node{name} HCA-1 port 1")
        page.find_element("id", button).click()
    await_text(page, "#path", "4 links")
    assert all(name.startswith(site.url) for name in page.execute_script(
        "return performance.getEntriesByType('resource').map(entry => entry.name)"))
    sm.stop()
    await_text(page, "#state", "no answer")


@pytest.mark.heavy
def test_hostile_descriptions_stay_text_in_the_page_and_for_promtool(build, tmp_path, page):
    with hostile_fabric(build, tmp_path) as (_, site):
        page.get(site.url + "#node=0x0002c90000000008")
        for _, text in HOSTILE.values():
            for selector in "#problems", "#events", "#node":
                await_text(page, selector, text)
        assert page.execute_script("return document.querySelectorAll('img, script').length") == 1
        subprocess.run([PEERS / "promtool", "check", "metrics"], check=True,
                       input=site.text("/metrics").encode())


@pytest.mark.heavy
def test_the_page_stays_small_and_answers_at_11664_hosts(ibsim, page):
    site = Site()
    Manager(ibsim("tree3 36 36"), "--http_listen", site.port).wait_up(300)
    page.get(site.url + "#from=node00000&to=node11663")
    await_text(page, "#path", "6 links")
    page.find_element("id", "search").send_keys("node1")
    await_text(page, "#matches", "and 1,652 more")
    page.find_element("id", "search").send_keys("0101\n")
    await_text(page, "#node", "node10101 HCA-1 port 1")
    assert page.execute_script("return document.querySelectorAll('*').length") < 1000


@pytest.mark.heavy
def test_prometheus_scrapes_the_metrics_and_fires_the_example_rules(ibsim):
    fabric, prometheus, rules = ibsim("tree2 4"), Site(), ROOT / "examples/alerts.yml"
    sm, site = serving(fabric)
    fabric.set_counter("sw0004", 2, "PortCounters.SymbolErrorCounter", 412)
    sm.ask("errors")
    subprocess.run([PEERS / "promtool", "check", "rules", "--lint-fatal", rules], check=True)
    subprocess.run([PEERS / "promtool", "check", "metrics"], check=True,
                   input=site.text("/metrics").encode())
    declared = site.text("/metrics") + "tacet_job_"
    assert all(re.sub("(?<=tacet_job_).*", "", name) in declared
               for name in re.findall(r"tacet_\w+", rules.read_text()))

    (fabric.folder / "prometheus.yml").write_text(json.dumps({
        "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
        "rule_files": [str(rules)],
        "scrape_configs": [{"job_name": "tacet-sm",
                            "static_configs": [{"targets": [f"127.0.0.1:{site.port}"]}]}]}))
    fabric.start([PEERS / "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb",
                  f"--web.listen-address=127.0.0.1:{prometheus.port}"],
                 fabric.folder / "prometheus.log", {"LD_PRELOAD": ""}, subprocess.DEVNULL)
    wait_for("Prometheus", lambda: prometheus.is_up()
             and prometheus.request("/-/ready")[0].status == 200)
    [alert] = wait_for("an alert", lambda: prometheus.json("/api/v1/alerts")["data"]["alerts"])
    assert alert["annotations"]["summary"] == "sw0001 port 3 to sw0004 port 2: errors"
    [row] = prometheus.json("/api/v1/query?query=tacet_port_symbol_errors_total")["data"]["result"]
    assert (row["metric"]["description"], row["metric"]["port"], row["value"][1]) == (
        "sw0004", "2", "412")
