"""Write a fabric in ibnetdiscover's format, which ibsim loads.

  make-fabric tree2 RADIX                   two-level fat tree, RADIX^2/2 hosts
  make-fabric tree3 RADIX PODS              three-level fat tree, PODS*RADIX^2/4 hosts
  make-fabric torus X Y Z HOSTS             HOSTS on each switch
  make-fabric hyperx X Y HOSTS
  make-fabric dragonfly SIZE GLOBALS HOSTS  SIZE switches a group, SIZE*GLOBALS+1 groups
  make-fabric random SWITCHES DEGREE HOSTS

--cut F removes that fraction of the switch-to-switch links and keeps the fabric
connected. --scramble permutes GUIDs and port numbers, as real cabling does.
The first record is a host, so that ibsim attaches the subnet manager there.
"""

import argparse
import itertools
import random
import sys
from dataclasses import dataclass, field
from typing import Callable


@dataclass
class Shape:
    hosts_on: list[int] = field(default_factory=list)  # per switch
    links: list[tuple[int, int]] = field(default_factory=list)

    def add(self, count: int, hosts: int) -> range:
        first = len(self.hosts_on)
        self.hosts_on += [hosts] * count
        return range(first, first + count)


def tree2(radix: int) -> Shape:
    shape = Shape()
    leaves, spines = shape.add(radix, radix // 2), shape.add(radix // 2, 0)
    shape.links += itertools.product(leaves, spines)
    return shape


def tree3(radix: int, pods: int) -> Shape:
    shape, half = Shape(), radix // 2
    leaves = [shape.add(half, half) for _ in range(pods)]
    middles = [shape.add(half, 0) for _ in range(pods)]
    cores = [shape.add(half, 0) for _ in range(half)]
    for pod in range(pods):
        shape.links += itertools.product(leaves[pod], middles[pod])
    for pod in range(pods):
        for middle, plane in zip(middles[pod], cores):
            shape.links += [(middle, core) for core in plane]
    return shape


def torus(x: int, y: int, z: int, hosts: int) -> Shape:
    shape, sizes = Shape(), (x, y, z)
    at = dict(zip(itertools.product(*map(range, sizes)), shape.add(x * y * z, hosts)))
    for axis, size in enumerate(sizes):
        for place, switch in at.items():
            if size > 2 or place[axis] + 1 < size:
                step = tuple((c + (i == axis)) % sizes[i] for i, c in enumerate(place))
                shape.links.append((switch, at[step]))
    return shape


def hyperx(x: int, y: int, hosts: int) -> Shape:
    shape = Shape()
    pairs = itertools.combinations(shape.add(x * y, hosts), 2)
    shape.links += [(a, b) for a, b in pairs if a // y == b // y or a % y == b % y]
    return shape


def dragonfly(size: int, globals_each: int, hosts: int) -> Shape:
    shape = Shape()
    groups = [shape.add(size, hosts) for _ in range(size * globals_each + 1)]
    for group in groups:
        shape.links += itertools.combinations(group, 2)
    for a, b in itertools.combinations(range(len(groups)), 2):
        shape.links.append((groups[a][(b - 1) // globals_each], groups[b][a // globals_each]))
    return shape


def random_graph(switches: int, degree: int, hosts: int) -> Shape:
    shape = Shape()
    ring = shape.add(switches, hosts)
    shape.links += [(s, (s + 1) % switches) for s in ring]
    stubs = list(ring) * (degree - 2)
    random.shuffle(stubs)
    shape.links += [(a, b) for a, b in zip(stubs[::2], stubs[1::2]) if a != b]
    return shape


def cut(shape: Shape, fraction: float) -> None:
    """Remove random links from outside one random spanning tree."""
    root = list(range(len(shape.hosts_on)))

    def find(s: int) -> int:
        while root[s] != s:
            root[s] = s = root[root[s]]
        return s

    spare = []
    for index in random.sample(range(len(shape.links)), len(shape.links)):
        a, b = map(find, shape.links[index])
        if a == b:
            spare.append(index)
        else:
            root[a] = b
    gone = set(random.sample(spare, min(len(spare), round(fraction * len(shape.links)))))
    shape.links = [link for index, link in enumerate(shape.links) if index not in gone]


def describe(shape: Shape, scramble: bool) -> str:
    switches, hosts = len(shape.hosts_on), sum(shape.hosts_on)
    radix = list(shape.hosts_on)
    for a, b in shape.links:
        radix[a] += 1
        radix[b] += 1
    ports = max(radix)

    def numbers(first: int, count: int) -> list[int]:
        values = list(range(first, first + count))
        return random.sample(values, count) if scramble else values

    free = [iter(numbers(1, ports)) for _ in range(switches)]
    switch_guid = [0x0002C90000000000 + 4 * n for n in numbers(1, switches)]
    host_guid = iter(0x0002C90300000000 + 4 * n for n in numbers(1, hosts))
    rows: list[dict[int, str]] = [{} for _ in range(switches)]
    out: list[str] = []
    for s, count in enumerate(shape.hosts_on):
        for _ in range(count):
            guid, port, name = next(host_guid), next(free[s]), f"node{len(out):05d} HCA-1"
            rows[s][port] = f'"H-{guid:016x}"[1]({guid + 1:x}) \t\t# "{name}" lid 0 4xEDR'
            out.append(
                f"vendid=0x2c9\ndevid=0x1013\nsysimgguid={guid:#x}\ncaguid={guid:#x}\n"
                f'Ca\t1 "H-{guid:016x}"\t\t# "{name}"\n'
                f'[1]({guid + 1:x}) \t"S-{switch_guid[s]:016x}"[{port}]'
                f'\t\t# lid 0 lmc 0 "sw{s:04d}" lid 0 4xEDR\n'
            )
    for a, b in shape.links:
        port_a, port_b = next(free[a]), next(free[b])
        rows[a][port_a] = f'"S-{switch_guid[b]:016x}"[{port_b}]\t\t# "sw{b:04d}" lid 0 4xEDR'
        rows[b][port_b] = f'"S-{switch_guid[a]:016x}"[{port_a}]\t\t# "sw{a:04d}" lid 0 4xEDR'
    for s, guid in enumerate(switch_guid):
        out.append(
            f"vendid=0x2c9\ndevid=0xcb20\nsysimgguid={guid:#x}\nswitchguid={guid:#x}({guid:x})\n"
            f'Switch\t{ports} "S-{guid:016x}"\t\t# "sw{s:04d}" enhanced port 0 lid 0 lmc 0\n'
            + "".join(f"[{port}]\t{text}\n" for port, text in sorted(rows[s].items()))
        )
    title = f"# {hosts} hosts, {switches} switches, {len(shape.links)} switch-to-switch links\n"
    return "\n".join([title, *out])


SHAPES: dict[str, Callable[..., Shape]] = {
    "tree2": tree2, "tree3": tree3, "torus": torus, "hyperx": hyperx, "dragonfly": dragonfly,
    "random": random_graph}


def generate(*arguments: str) -> str:
    parser = argparse.ArgumentParser(prog="make-fabric", description=__doc__,
                                     formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=SHAPES)
    parser.add_argument("sizes", type=int, nargs="+")
    parser.add_argument("--cut", type=float, default=0.0)
    parser.add_argument("--scramble", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args(arguments)
    random.seed(args.seed)
    try:
        shape = SHAPES[args.kind](*args.sizes)
    except TypeError:
        sys.exit(f"make-fabric: wrong number of sizes for {args.kind}; see --help")
    cut(shape, args.cut)
    return describe(shape, args.scramble)
