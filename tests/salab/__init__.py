"""Questions for a subnet administrator and its answers, laid out apart from the product."""

import contextlib
import struct
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from model.harness import ModelFabric

GET, SET, GET_TABLE, GET_MULTI, DELETE = 0x01, 0x02, 0x12, 0x14, 0x15
(NO_RESOURCES, INVALID, NO_RECORDS, TOO_MANY, INVALID_GID,
 TOO_FEW_COMPONENTS) = range(0x100, 0x700, 0x100)
SILENCE = -1
HEADER = struct.Struct(">4BH2xQH2xI3B9xQH2xQ")

Record = dict[str, int]


class Kind:
    """fields is "name:bits ..." in the order of the component mask. "_" is reserved."""

    def __init__(self, name: str, attribute: int, fields: str) -> None:
        self.name, self.attribute = name, attribute
        pairs = [field.split(":") for field in fields.split()]
        self.widths = {f"_{i}" if name == "_" else name: int(bits)
                       for i, (name, bits) in enumerate(pairs)}
        self.names = [name for name in self.widths if not name.startswith("_")]
        self.size = sum(self.widths.values()) // 8

    def __repr__(self) -> str:
        return self.name

    def mask(self, names: tuple[str, ...]) -> int:
        return sum(1 << i for i, name in enumerate(self.widths) if name in names)

    def pack(self, record: Record) -> bytes:
        number = 0
        for name, bits in self.widths.items():
            number = number << bits | record.get(name, 0)
        return number.to_bytes(self.size, "big")

    def unpack(self, data: bytes) -> Record:
        number, record = int.from_bytes(data[:self.size], "big"), {}
        for name, bits in reversed(self.widths.items()):
            number, record[name] = divmod(number, 1 << bits)
        return record


GRADES = "mtu_selector:2 mtu:6 rate_selector:2 rate:6 life_selector:2 life:6"
PATH_TERMS = ("raw:1 _:3 flow:20 hops:8 tclass:8 reversible:1 count:7 pkey:16 qos_class:12 sl:4 "
              + GRADES)
INFORM_FIELDS = ("gid:128 first_lid:16 last_lid:16 _:16 generic:8 subscribe:8 type:16 trap:16 "
                 "qp:24 _:3 response_time:5 _:8 producer:24")

CLASS_PORT_INFO = Kind("ClassPortInfo", 0x01, "base:8 version:8 mask:16 mask2:27 time:5 _:512")
NODE = Kind("NodeRecord", 0x11, "lid:16 _:16 base:8 version:8 type:8 ports:8 system:64 guid:64 "
            "port_guid:64 pkeys:16 device:16 revision:32 port:8 vendor:24 description:512")
PORT = Kind("PortInfoRecord", 0x12, """lid:16 port:8 options:8 m_key:64 prefix:64 own_lid:16
    sm_lid:16 capabilities:32 diag:16 lease:16 local_port:8 width_enabled:8 width_supported:8
    width:8 speed_supported:4 state:4 physical:4 down_default:4 protection:2 _:3 lmc:3 speed:4
    speed_enabled:4 neighbor_mtu:4 sm_sl:4 vl_cap:4 init_type:4 high_limit:8 high_cap:8 low_cap:8
    init_reply:4 mtu_cap:4 stalls:3 hoq:5 vls:4 enforce_in:1 enforce_out:1 raw_in:1 raw_out:1
    m_key_violations:16 pkey_violations:16 qkey_violations:16 guid_cap:8 reregister:1 _:2
    timeout:5 _:3 response_time:5 phy_errors:4 overruns:4 credit_hint:16 _:8 latency:24
    capabilities2:16 ext_speed:4 ext_supported:4 _:3 ext_enabled:5""")
SL_TO_VL = Kind("SLtoVLMappingTableRecord", 0x13, "lid:16 way_in:8 port:8 _:32 table:64")
SWITCH = Kind("SwitchInfoRecord", 0x14, """lid:16 _:16 lft_cap:16 random_cap:16 mft_cap:16
    lft_top:16 default:8 primary:8 not_primary:8 life:5 change:1 optimized:2 lids:16 pkeys:16
    enforce_in:1 enforce_out:1 raw_in:1 raw_out:1 enhanced:1 _:11 _mft_top:16""")
LFT = Kind("LinearForwardingTableRecord", 0x15, "lid:16 block:16 _:32 table:512")
MFT = Kind("MulticastForwardingTableRecord", 0x17, "lid:16 position:4 _:3 block:9 _:32 table:512")
SM_INFO = Kind("SMInfoRecord", 0x18, "lid:16 _:16 guid:64 key:64 activity:32 priority:4 state:4")
LINK = Kind("LinkRecord", 0x20, "lid:16 port:8 to_port:8 to_lid:16")
GUIDS = Kind("GUIDInfoRecord", 0x30, "lid:16 block:8 _:8 _:32 "
             + " ".join(f"guid{i}:64" for i in range(8)))
SERVICE = Kind("ServiceRecord", 0x31, "id:64 gid:128 pkey:16 _:16 lease:32 key:128 name:512 "
               + " ".join(f"data{bits}_{i}:{bits}" for bits in (8, 16, 32, 64)
                          for i in range(128 // bits)))
PKEYS = Kind("P_KeyTableRecord", 0x33, "lid:16 block:16 port:8 _:24 table:512")
PATH = Kind("PathRecord", 0x35, "service_top:8 service:56 dgid:128 sgid:128 dlid:16 slid:16 "
            + PATH_TERMS + " preference:8")
ARBITRATION = Kind("VLArbitrationTableRecord", 0x36, "lid:16 port:8 block:8 _:32 table:512")
MEMBER = Kind("MCMemberRecord", 0x38, """mgid:128 gid:128 qkey:32 mlid:16 mtu_selector:2 mtu:6
    tclass:8 pkey:16 rate_selector:2 rate:6 life_selector:2 life:6 sl:4 flow:20 hops:8 scope:4
    join_state:4 proxy:1 _:23""")
MULTIPATH = Kind("MultiPathRecord", 0x3A, PATH_TERMS + " service_top:8 independence:2 _:6 "
                 "sources:8 targets:8 service:56 " + " ".join(f"gid{i}:128" for i in range(11)))
INFORM = Kind("InformInfo", 0x03, INFORM_FIELDS)
SUBSCRIPTION = Kind("InformInfoRecord", 0xF3, "subscriber:128 number:16 _:48 " + INFORM_FIELDS)


@dataclass(frozen=True)
class Question:
    node: str
    method: int
    kind: Kind
    record: Record
    selected: tuple[str, ...] = ()
    trusted: bool = False
    modifier: int = 0

    def __str__(self) -> str:
        fields = " ".join(f"{name}={self.record.get(name, 0):#x}" for name in self.selected)
        return (f"{self.node}{' (trusted)' * self.trusted} method {self.method:#x} {self.kind} "
                f"modifier {self.modifier:#x}: {fields}")

    def but(self, changes: Record) -> "Question":
        return replace(self, record=self.record | changes,
                       selected=tuple(dict.fromkeys((*self.selected, *changes))))

    def without(self, *names: str) -> "Question":
        return replace(self, selected=tuple(name for name in self.selected if name not in names))

    def pack(self, tid: int) -> bytes:
        rmpp = (1, 1, 1) if self.method == GET_MULTI else (0, 0, 0)
        return HEADER.pack(1, 3, 2, self.method, 0, tid, self.kind.attribute, self.modifier, *rmpp,
                           self.trusted, 0, self.kind.mask(self.selected)) + \
            self.kind.pack(self.record)


@dataclass(frozen=True)
class Answer:
    status: int
    records: list[Record]
    framing: tuple[int, ...] = ()  # method, attribute, RMPP's Active flag, words in a record


def read_answer(question: Question, data: bytes) -> Answer:
    if not data:
        return Answer(SILENCE, [])
    *_, method, status, _, attribute, _, _, _, flags, _, words, _ = HEADER.unpack_from(data)
    if status:
        return Answer(status, [], (method, attribute))
    kind = PATH if question.kind is MULTIPATH else question.kind
    is_table = question.method in (GET_TABLE, GET_MULTI)
    places = range(HEADER.size, len(data), 8 * words or 1) if is_table else [HEADER.size]
    return Answer(0, [kind.unpack(data[at:at + kind.size]) for at in places],
                  (method, attribute, flags & 1, words if is_table else 0))


@contextlib.contextmanager
def clients(fabric: ModelFabric) -> Iterator[Callable[[Question], Answer]]:
    """Asks the manager on the model's first node, from whichever node a question names."""
    command = [str(fabric.build / "helpers" / "ask-sa"), str(fabric.ask("port")["lid"])]
    processes: dict[str, subprocess.Popen[str]] = {}
    tids = iter(range(1, 1 << 32))

    def ask(question: Question) -> Answer:
        if question.node not in processes:
            processes[question.node] = stack.enter_context(subprocess.Popen(
                command, env=fabric.environment(question.node), text=True,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        process = processes[question.node]
        assert process.stdin and process.stdout
        print(question.pack(next(tids)).hex(), file=process.stdin, flush=True)
        return read_answer(question, bytes.fromhex(process.stdout.readline()))

    with contextlib.ExitStack() as stack:
        yield ask
