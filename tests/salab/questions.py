"""Seeded random questions, made from the records that a manager gives when asked for everything."""

import random
from collections.abc import Iterator

from salab import (ARBITRATION, CLASS_PORT_INFO, DELETE, GET, GET_MULTI, GET_TABLE, GUIDS, INFORM,
                   LFT, LINK, MEMBER, MFT, MULTIPATH, NODE, PATH, PKEYS, PORT, SERVICE, SET,
                   SL_TO_VL, SM_INFO, SUBSCRIPTION, SWITCH, Kind, Question, Record)
from salab.differences import ALIAS_BIT, GRADES, LINK_LOCAL, NOBODY, OWN_CHOICE, Ask, Judge

TABLES = [NODE, PORT, LINK, SWITCH, SM_INFO, LFT, MFT, PKEYS, SL_TO_VL, ARBITRATION, MEMBER,
          SERVICE, GUIDS, SUBSCRIPTION]
PKEYS_IN_USE = [0xFFFF, 0xFFFF, 0x7FFF, 0x8001, 0x0001, 0x8002, 0x8103, 0x8777]
TO_JOIN = ("mgid", "gid", "join_state")
TO_CREATE = (*TO_JOIN, "qkey", "tclass", "pkey", "sl", "flow", "mtu", "mtu_selector", "rate",
             "rate_selector", "life", "life_selector", "scope")


class Asker:
    def __init__(self, seed: int, hosts: dict[str, int], ask: Ask, has_tenants: bool) -> None:
        """hosts gives the port GUID of each that asks. The first must see the whole fabric."""
        self.random, self.hosts, self.ask = random.Random(seed), hosts, ask
        self.tables: dict[Kind, list[Record]] = {}
        for kind in (NODE, LINK, PKEYS):
            self.read_table(kind)
        self.judge = Judge(ask, hosts, self.tables, has_tenants)

    def read_table(self, kind: Kind) -> Question:
        everything = Question(next(iter(self.hosts)), GET_TABLE, kind, {}, trusted=True)
        self.tables[kind] = self.ask(everything).records or [dict.fromkeys(kind.widths, 0)]
        return everything

    def questions(self, count: int) -> Iterator[Question]:
        """Each must be asked before the next is drawn."""
        for node in self.hosts:
            yield from self.registrations(node)
        yield Question(node, GET, CLASS_PORT_INFO, {})
        yield from map(self.read_table, TABLES)
        makers = [self.of_table, self.of_path, self.of_multipath]
        for _ in range(count):
            yield self.random.choices(makers, [6, 5, 1])[0]()

    def registrations(self, node: str) -> Iterator[Question]:
        """So that there are members, services, aliases and subscriptions to be asked about."""
        guid, number = self.hosts[node], list(self.hosts).index(node)
        gid = LINK_LOCAL | guid
        for pkey in (0xFFFF, 0x8001, 0x8002):
            broadcast = 0xFF12401B << 96 | pkey << 80 | 0xFFFFFFFF
            yield Question(node, SET, MEMBER, dict(mgid=broadcast, gid=gid, join_state=1), TO_JOIN)
            group = dict(mgid=0xFF15ABCD << 96 | pkey << 8 | number % 2, gid=gid, pkey=pkey, qkey=7,
                         join_state=self.random.choice([1, 3, 8]), mtu=4, mtu_selector=2, rate=3,
                         rate_selector=2, life=18, life_selector=2, scope=5)
            yield Question(node, SET, MEMBER, group, TO_CREATE)
            if number > 1 and self.chance(0.3):
                yield Question(node, DELETE, MEMBER, group, TO_JOIN)
            service = dict(id=number % 3, gid=gid, pkey=pkey, lease=0xFFFFFFFF, key=number % 2,
                           name=(0x61 + number % 2) << 504, data8_0=number, data64_1=pkey)
            yield Question(node, SET, SERVICE, service, tuple(service))
        lid = next(record["lid"] for record in self.tables[NODE] if record["port_guid"] == guid)
        yield Question(node, SET, GUIDS, dict(lid=lid, guid2=guid | ALIAS_BIT),
                       ("lid", "block", "guid2"))
        yield Question(node, SET, INFORM, dict(first_lid=0xFFFF, generic=1, subscribe=1,
                                               type=0xFFFF, trap=145, qp=1, producer=0xFFFFFF))

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def rubbish(self, kind: Kind) -> Record:
        """For the fields that are not selected."""
        if self.chance(0.5):
            return {}
        return {name: self.random.getrandbits(kind.widths[name]) for name in kind.names}

    def question(self, method: int, kind: Kind, wanted: Record, modifier: int = 0) -> Question:
        return Question(self.random.choice(list(self.hosts)), method, kind,
                        self.rubbish(kind) | wanted, tuple(wanted), self.chance(0.5), modifier)

    def of_table(self) -> Question:
        kind = self.random.choice([NODE, PORT, PORT, MEMBER, *TABLES])
        sample = self.random.choice(self.tables[kind])
        names = self.random.sample(kind.names, self.random.randint(0, 2))
        names += kind.names[:self.random.choice([0, 1, 1, 2, 3])]
        names = [name for name in names if name not in OWN_CHOICE.get(kind, ())]
        wanted = {name: sample[name] for name in names}
        if names and self.chance(0.3):
            name = self.random.choice(names)
            wanted[name] = self.random.choice([self.random.choice(self.tables[kind])[name],
                                               sample[name] ^ 1, 0])
        if kind is SL_TO_VL and wanted.keys() & {"port", "way_in"}:
            # OpenSM stops answering if asked about a port that a node lacks.
            wanted = {name: sample[name] for name in ("lid", *wanted)}
        modifier = 0
        if kind is PORT and self.chance(0.3):
            modifier = 1 << 31
            name = self.random.choice(["capabilities", "capabilities2"])
            wanted[name] = sample[name] & self.random.getrandbits(32)
        if kind is PORT and self.chance(0.3):
            wanted["options"] = self.random.choice([0, 0x80])
        if kind is MEMBER:
            wanted |= self.grades(0.1)
        place = {name: sample[name] for name in ("lid", "port") if name in sample}
        can_count = kind not in (PORT, MFT) or (self.judge.is_known_to_both(kind, sample)
                                                and place.items() <= wanted.items())
        return self.question(GET if can_count and self.chance(0.4) else GET_TABLE, kind, wanted,
                             modifier)

    def grades(self, share: float) -> Record:
        wanted = {}
        for name, highest in zip(GRADES, (6, 24, 20)):
            if self.chance(share):
                wanted[name] = self.random.randint(0, highest)
                if self.chance(0.9):
                    wanted[f"{name}_selector"] = self.random.randrange(4)
        return wanted

    def terms(self) -> Record:
        """What a request for paths may say besides its ends."""
        pick = self.random.choice
        choices = dict(pkey=pick(PKEYS_IN_USE), sl=pick([0, 0, 1, 2, 3, 7, 15]),
                       count=pick([1, 2, 5]), qos_class=pick([0, 7, 9]), tclass=pick([0, 32]),
                       flow=pick([0, 0x12345]), reversible=pick([0, 1]),
                       raw=pick([0, 0, 1]), hops=pick([0, 2]))
        wanted = {name: value for name, value in choices.items()
                  if self.chance(0.4 if name in ("pkey", "count") else 0.12)}
        if self.chance(0.2):
            wanted["service"] = pick([0x1234, 0x10644, 0x01060000 | 5000, 99])
            if self.chance(0.95):
                wanted["service_top"] = 0
        grades = self.grades(0.15)
        if "rate" in grades:
            wanted.pop("reversible", None)
        return wanted | grades

    def gid(self, node: Record) -> int:
        guid = node["port_guid"]
        if guid in self.hosts.values() and self.chance(0.1):
            guid |= ALIAS_BIT
        return NOBODY if self.chance(0.01) else LINK_LOCAL | guid

    def of_path(self) -> Question:
        wanted = self.terms()
        for end in "sd":
            node, way = self.random.choice(self.tables[NODE]), self.random.random()
            if way < 0.55:
                wanted[f"{end}gid"] = self.gid(node)
            if 0.5 < way < 0.96:
                wanted[f"{end}lid"] = node["lid"] + self.random.choice([0] * 12 + [1, 1, 3, 900])
        if self.chance(0.04):
            wanted = {name: value for name, value in wanted.items()
                      if not name.startswith(("dlid", *GRADES))}
            group = self.random.choice(self.tables[MEMBER])
            wanted["dgid"] = group["mgid"] ^ self.chance(0.1) << 40
        return self.question(self.random.choice([GET, GET_TABLE]), PATH, wanted)

    def of_multipath(self) -> Question:
        sizes = dict(sources=self.random.randint(1, 2), targets=self.random.randint(1, 3))
        gids = {f"gid{i}": self.gid(node)
                for i, node in enumerate(self.random.sample(self.tables[NODE], 6))}
        if self.chance(0.05):
            sizes = self.random.choice([dict(sources=1), sizes | dict(targets=0)])
        question = self.question(GET_MULTI, MULTIPATH, self.terms() | sizes)
        question.record.update(gids)
        return question
