"""What scripts/demo shows, once everything is built: demo.py BUILD TOPOLOGY [--stay]."""

import os
import random
import re
import signal
import sys
import time
import webbrowser
from contextlib import suppress
from pathlib import Path

from lab import Fabric, Manager
from lab.web import Site

# A line of ibtracert: the port left by, and what that leads to.
HOP = re.compile(r'^\[(\d+)\] -> (switch|ca|router) port \{(0x\w+)\}\[\d+\] lid \S+ "(.*)"', re.M)


def say(heading: str, body: str = "") -> None:
    print(f"\n== {heading}\n{body}".rstrip(), flush=True)


def trace(fabric: Fabric, source: int, target: int) -> str:
    """Empty if there is no route."""
    result = fabric.run("ibtracert", source, target, seconds=60)
    return "" if result.returncode else result.stdout


def pick_hosts(fabric: Fabric) -> tuple[int, int]:
    """The first host, and the one furthest from it among a few."""
    lids = sorted({end.lid for end, _ in fabric.links() if end.kind != "SW"})
    if len(lids) < 2:
        sys.exit("demo: a route needs two hosts, and this fabric has fewer")
    return lids[0], max(lids[:0:-max(1, len(lids) // 8)],
                        key=lambda lid: len(HOP.findall(trace(fabric, lids[0], lid))))


def pick_cable(fabric: Fabric, route: str) -> tuple[str, str]:
    """The route's last trunk, or else its last cable: in the simulator's words, and in ours."""
    hops = HOP.findall(route)
    if len(hops) < 2:
        return "", ""
    (_, _, guid, description), (port, _, _, _) = hops[-3:-1] if len(hops) > 2 else hops
    record = re.search(rf'^switchguid=0x0*{int(guid, 16):x}\b.*\nSwitch\s*\d+\s*"([^"]+)"',
                       fabric.text, re.M)
    return (f'"{record[1] if record else fabric.name(description)}"[{port}]',
            f"port {port} of {description!r}")


def pull_and_heal(fabric: Fabric, sm: Manager, source: int, target: int, route: str) -> None:
    cable, place = pick_cable(fabric, route)
    if not cable:
        say("These hosts are cabled back to back, so there is no route to repair")
        return
    log_before = sm.log
    fabric.console(f"Unlink {cable}")
    sm.settle()
    say(f"Pulling the cable at {place}", sm.log.removeprefix(log_before))
    if not trace(fabric, source, target):
        say("That was the only way to this host, so the cable goes back in")
        fabric.console(f"ReLink {cable}")
        sm.settle()
    healed = trace(fabric, source, target)
    if not healed:
        sys.exit(f"demo: the fabric did not heal; the manager's log:\n{sm.log}")
    say(f"Healed: ibtracert {source} {target}", healed)
    say("tacet fabric status", sm.command("status").stdout)


def make_up_traffic(fabric: Fabric) -> None:
    """Only counters move: the simulator carries no data. It goes on until it is interrupted."""
    words_a_second = 100e9 / 32
    chance, trunks, start = random.Random(1), fabric.trunks(), time.monotonic()
    shares = {trunk: chance.random() ** 3 for trunk in chance.sample(trunks, min(len(trunks), 100))}
    while True:
        words = (time.monotonic() - start) * words_a_second
        fabric.console(*(f'PerformanceSet "{switch}"[{port}] PortCountersExtended.PortXmitData='
                         f"{int(words * share)}" for (switch, port), share in shares.items()))
        time.sleep(0.25)


def stay_up(fabric: Fabric, sm: Manager, site: Site) -> None:
    sm.reload(f"http_listen {site.port}")
    sm.ask("errors")
    for switch, port in fabric.trunks()[:1]:
        fabric.set_counter(switch, port, "PortCounters.SymbolErrorCounter", 412)
    say("Making up errors on one cable, and traffic: tacet fabric errors",
        sm.command("errors").stdout)
    say(f"The live page is at {site.url}",
        f"In another terminal, try:\n  export TACET_RUN_DIR={sm.folder}\n"
        f"  {fabric.build}/bin/tacet fabric top\n  curl {site.url}metrics\nCtrl-C ends the demo.")
    if sys.stdout.isatty() and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        webbrowser.open(site.url)
    with suppress(KeyboardInterrupt):
        make_up_traffic(fabric)


def main() -> None:
    build, topology = map(Path, sys.argv[1:3])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    say(f"Starting the ibsim simulator on {topology}; no real device is touched")
    text = topology.read_text(encoding="utf-8-sig", errors="surrogateescape")
    with Fabric(build, text + "\n") as fabric:
        sm = Manager(fabric)
        say(f"tacet-sm brought it up in {sm.wait_up(600):.2f} s", sm.log)
        say("tacet fabric status", sm.command("status").stdout)
        source, target = pick_hosts(fabric)
        route = trace(fabric, source, target)
        say(f"ibtracert {source} {target}", route)
        pull_and_heal(fabric, sm, source, target, route)
        if "--stay" in sys.argv[3:]:
            stay_up(fabric, sm, Site())
        sm.stop()
    say("Stopped the manager and the simulator, and removed their files")


if __name__ == "__main__":
    try:
        main()
    except (OSError, RuntimeError) as error:
        sys.exit(f"demo: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
