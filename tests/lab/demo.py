"""What scripts/demo shows, once everything is built: demo.py BUILD TOPOLOGY."""

import re
import signal
import sys
from pathlib import Path

from lab import Fabric, Manager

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


def main() -> None:
    build, topology = map(Path, sys.argv[1:])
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
        sm.stop()
    say("Stopped the manager and the simulator, and removed their files")


if __name__ == "__main__":
    try:
        main()
    except (OSError, RuntimeError) as error:
        sys.exit(f"demo: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
