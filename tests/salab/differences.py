"""Where tacet-sm means to answer otherwise than OpenSM; docs/subnet-administration.md lists them.

No answer is excused. Where OpenSM's will not do as it stands, it is asked something wider, and the
answer that is due is worked out from that.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from salab import (ARBITRATION, CLASS_PORT_INFO, GET, GET_MULTI, GET_TABLE, GUIDS, INVALID, LFT,
                   LINK, MEMBER, MFT, MULTIPATH, NO_RECORDS, NODE, PATH, PKEYS, PORT, SERVICE,
                   SL_TO_VL, SM_INFO, SUBSCRIPTION, SWITCH, TOO_MANY, Answer, Kind, Question,
                   Record)

Ask = Callable[[Question], Answer]
Comparable = tuple[tuple[str, int], ...]

LINK_LOCAL = 0xFE80 << 112
NOBODY = LINK_LOCAL | 0xDEAD
ALIAS_BIT = 1 << 56
DOWN, SWITCH_TYPE, FULL = 1, 2, 0x8000
GIGABITS = dict(enumerate([2.5, 10, 30, 5, 20, 40, 60, 80, 120, 14, 56, 112, 168, 25, 100, 200, 300,
                           28, 50, 400, 600, 800, 1200], 2))
GRADES = ("mtu", "rate", "life")
ECHOED = ("service_top", "service", "flow", "tclass", "qos_class")
OF_A_GROUP = {"dgid", "pkey", "sl", "flow", "hops", "tclass", "mtu", "rate", "life"}
OF_A_DOWN_PORT = {"lid", "port", "state", "physical"}

# What two managers may each choose for themselves.
OWN_CHOICE = {CLASS_PORT_INFO: ("mask", "mask2"), SWITCH: ("lft_top", "_mft_top"), MFT: ("table",),
              SM_INFO: ("activity", "key"), MEMBER: ("mlid",),
              PATH: ("preference",), MULTIPATH: ("preference",)}
# Components that OpenSM takes no notice of.
UNHEEDED = {SWITCH: SWITCH.names[1:], GUIDS: GUIDS.names[2:], SUBSCRIPTION: SUBSCRIPTION.names[2:],
            SERVICE: ["lease"], PKEYS: ["table", "block"],
            PORT: ["own_lid", "init_reply", "reregister", "credit_hint", "latency", "ext_speed",
                   "ext_supported", "ext_enabled"],
            MEMBER: ["join_state", "proxy", *GRADES, *(f"{name}_selector" for name in GRADES)],
            **dict.fromkeys((LFT, MFT, SL_TO_VL, ARBITRATION), ["table"])}


@dataclass
class Due:
    status: int
    records: list[Record]
    only: int | None = None  # any this many of them


def is_to_a_group(path: Record) -> bool:
    return path.get("dgid", 0) >> 120 == 0xFF


def is_raw(question: Question) -> bool:
    return "raw" in question.selected and question.record["raw"] == 1


def selects_rate(question: Question) -> bool:
    return ({"rate", "rate_selector"} <= set(question.selected)
            and question.record["rate"] in GIGABITS)


def holds(question: Question, name: str, value: int) -> bool:
    if name not in GRADES:
        return name.endswith("_selector") or value == question.record[name]
    if f"{name}_selector" not in question.selected:
        return True
    offered, asked = (GIGABITS.get(code, 0) if name == "rate" else code
                      for code in (value, question.record[name]))
    return [offered > asked, offered < asked, offered == asked,
            True][question.record[f"{name}_selector"]]


def select_rate(question: Question, best: int) -> int | None:
    fitting = [code for code, speed in GIGABITS.items()
               if speed <= GIGABITS[best] and holds(question, "rate", code)]
    return max(fitting, key=GIGABITS.__getitem__) if fitting else None


class Judge:
    def __init__(self, ask: Ask, askers: dict[str, int], tables: dict[Kind, list[Record]],
                 has_tenants: bool) -> None:
        """ask puts a question to OpenSM, which work_out needs and the comparisons do not."""
        self.ask, self.has_tenants = ask, has_tenants
        self.askers, self.manager = askers, next(iter(askers))
        nodes, links = tables[NODE], tables[LINK]
        self.seen_by = {
            asker: {node["lid"] for node in ask(Question(asker, GET_TABLE, NODE, {})).records}
            for asker in askers}
        self.keys = {
            node["port_guid"]: {block["table"] >> at & 0xFFFF for block in tables[PKEYS]
                                if (block["lid"], block["port"]) == (node["lid"], node["port"])
                                for at in range(0, 512, 16)} for node in nodes}
        self.switches = {node["lid"] for node in nodes if node["type"] == SWITCH_TYPE}
        self.facing_hosts = {(link["lid"], link["port"]) for link in links
                             if link["to_lid"] not in self.switches}
        self.leaves = {lid for lid, _ in self.facing_hosts}

    def node_at(self, node: str, lid: int) -> list[Record]:
        """Empty if nobody has the LID, or if the asker may not know."""
        question = Question(node, GET_TABLE, NODE, {"lid": lid}, ("lid",))
        return self.ask(question).records if lid else []

    def key_as_held(self, gid: int, pkey: int) -> int:
        return pkey if pkey in self.keys[(gid & ~ALIAS_BIT) - LINK_LOCAL] else pkey ^ FULL

    def amend_path(self, question: Question, path: Record) -> Record | None:
        if question.kind is PATH and any(path[end] & ALIAS_BIT and end not in question.selected
                                         for end in ("sgid", "dgid")):
            return None
        path = path | {name: question.record[name] for name in ECHOED if name in question.selected}
        if is_to_a_group(path):
            keys = self.keys[self.askers[question.node]]
            return path | {"hops": 0} if {path["pkey"], path["pkey"] ^ FULL} & keys else None
        if is_raw(question):
            path["pkey"] = 0
        elif "pkey" not in question.selected:
            path["pkey"] = self.key_as_held(path["sgid"], path["pkey"])
        rate = select_rate(question, path["rate"]) if selects_rate(question) else path["rate"]
        return path | {"rate": rate} if rate else None

    def due_paths(self, question: Question) -> Due:
        asked = {name: question.record[name] for name in question.selected}
        wider = replace(question, method=GET_TABLE)
        if question.kind is MULTIPATH:
            if asked.get("targets") == 0:
                return Due(INVALID, [])
            wider = question.but({"count": 0}).without("count")
        if is_to_a_group(asked):
            for port in self.node_at(self.manager, asked.get("slid", 0)):
                gid = LINK_LOCAL | port["port_guid"]
                if asked.get("sgid", gid) & ~ALIAS_BIT not in (gid, NOBODY):
                    return Due(INVALID, [])
                wider = wider.but({"sgid": asked.get("sgid", gid)})
            if "pkey" in asked:
                wider = wider.but({"pkey": asked["pkey"] | FULL})
        elif is_raw(question):
            wider = wider.without("raw", "pkey")
        answer = self.ask(wider.without("rate") if selects_rate(question) else wider)
        paths = [self.amend_path(question, path) for path in answer.records]
        return Due(answer.status, [path for path in paths if path],
                   {GET: 1, GET_MULTI: asked.get("count", 127)}.get(question.method))

    def is_shown(self, question: Question, record: Record) -> bool:
        lid = record.get("lid")
        if question.kind is PKEYS and lid in self.switches and record["port"]:
            if not self.has_tenants or (lid, record["port"]) not in self.facing_hosts:
                return False
        return lid is None or {lid, record.get("to_lid", lid)} <= self.seen_by[question.node]

    def due_records(self, question: Question) -> Due:
        unheeded = [name for name in UNHEEDED.get(question.kind, ()) if name in question.selected]
        if question.kind in (GUIDS, LINK):
            for name in {"lid", "to_lid"} & set(question.selected):
                ports = self.node_at(question.node, question.record[name])
                question = question.but({name: ports[0]["lid"] if ports else 0})
                unheeded.append(name)
        answer = self.ask(replace(question, method=GET_TABLE).without(*unheeded))
        records = [record | {"block": record["block"] >> 8} if question.kind is PKEYS else record
                   for record in answer.records if self.is_shown(question, record)]
        return Due(answer.status, [record for record in records if all(
            holds(question, name, record[name]) for name in unheeded)])

    def work_out(self, question: Question) -> Due | None:
        if question.method not in (GET, GET_TABLE, GET_MULTI) or question.kind is CLASS_PORT_INFO:
            return None
        is_of_paths = question.kind in (PATH, MULTIPATH)
        return self.due_paths(question) if is_of_paths else self.due_records(question)

    def is_known_to_both(self, kind: Kind, record: Record) -> bool:
        """OpenSM keeps little of a port that is down, and each roots its trees where it likes."""
        return record["state"] != DOWN if kind is PORT else \
            kind is not MFT or record["lid"] in self.leaves

    def comparable(self, question: Question, records: list[Record]) -> list[Comparable]:
        kept = []
        for record in records:
            names = record.keys() - OWN_CHOICE.get(question.kind, ())
            if selects_rate(question):
                names -= {"reversible"}
            if question.kind is PATH and is_to_a_group(record):
                names = OF_A_GROUP
            if not self.is_known_to_both(question.kind, record):
                names = OF_A_DOWN_PORT
                if question.kind is not PORT or set(question.selected) - names:
                    continue
            kept.append(tuple(sorted((name, record[name]) for name in names)))
        return sorted(kept)

    def is_identical(self, question: Question, theirs: Answer, ours: Answer) -> bool:
        return (ours.status, ours.framing, self.comparable(question, ours.records)) == \
            (theirs.status, theirs.framing, self.comparable(question, theirs.records))

    def is_as_due(self, question: Question, due: Due | None, ours: Answer) -> bool:
        if not due:
            return False
        got, wanted = (self.comparable(question, side) for side in (ours.records, due.records))
        if question.method == GET and not due.status:
            if not due.records or (len(due.records) > 1 and not due.only):
                return ours.status == (TOO_MANY if due.records else NO_RECORDS)
        if due.only:
            return (ours.status == due.status and set(got) <= set(wanted)
                    and len(set(got)) == len(got) == min(due.only, len(wanted)))
        return (ours.status, got) == (due.status, wanted)
