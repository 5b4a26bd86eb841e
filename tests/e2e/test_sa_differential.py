"""The same seeded questions, put to OpenSM and then to tacet-sm on one model fabric."""

import signal

import pytest

from lab import wait_for
from model.harness import OPENSM, model_fabric
from salab import MULTIPATH, PATH, clients
from salab.questions import TABLES, Asker

# Each leaf's uplinks, and its hosts' links. Adapters up to QDR have a smaller MTU.
LEAVES = [("4xHDR", ["4xHDR", "4xEDR", "4xQDR"]), ("4xEDR", ["4xHDR", "4xFDR", "2xHDR"]),
          ("4xQDR", ["4xEDR", "1xSDR", "8xDDR"])]
N_SPINES = 2


def host_guid(number):
    return 0x0002C90300000000 + 0x10 * (number + 1) + 1


def topology():
    hosts, switches = [], []
    for leaf, (uplink, links) in enumerate(LEAVES):
        port_0 = "enhanced" if leaf else "base"
        switches.append(f'Switch 18 "leaf{leaf}" # "leaf {leaf}" {port_0} port 0')
        for port, link in enumerate(links, 1):
            guid, name = host_guid(len(hosts)), f"h{len(hosts)}"
            hosts.append(f'vendid=0x2c9\ndevid={0x1013 + port:#x}\nsysimgguid={guid - 1:#x}\n'
                         f'caguid={guid - 1:#x}\nCa 2 "{name}" # "{name} HCA"\n'
                         f'[{1 + port // 3}]({guid:x}) "leaf{leaf}"[{port}] # {link}')
            switches.append(f'[{port}] "{name}"[{1 + port // 3}] # {link}')
        switches += [f'[{17 + spine}] "spine{spine}"[{leaf + 1}] # {uplink}'
                     for spine in range(N_SPINES)]
    for spine in range(N_SPINES):
        switches.append(f'Switch 4 "spine{spine}"')
        switches += [f'[{leaf + 1}] "leaf{leaf}"[{17 + spine}] # {uplink}'
                     for leaf, (uplink, _) in enumerate(LEAVES)]
    return "\n".join(hosts + switches) + "\n"


def members(*numbers, kind):
    return ", ".join(f"{host_guid(number):#x}={kind}" for number in numbers)


PARTITIONS = f"""
Default=0x7fff,ipoib: ALL=limited, SELF=full, {members(3, kind="full")};
Blue=0x0001,ipoib,sl=1,mtu=4: {members(0, 1, 2, kind="full")}, {members(4, 5, kind="limited")};
Green=0x0002,ipoib,sl=2: {members(0, 4, 6, kind="full")}, {members(1, kind="limited")},
    ALL_SWITCHES=full;
Storage=0x0103: {members(1, 8, kind="full")}, {members(5, 6, kind="limited")};
Five=0x0205: {members(5, kind="full")};
Seven=0x0207: {members(7, kind="full")};
"""
QOS_POLICY = f"""
port-groups
    port-group
        name: Servers
        port-guid: {host_guid(3):#x}, {host_guid(4):#x}
    end-port-group
end-port-groups
qos-levels
    qos-level
        name: default
        sl: 0
    end-qos-level
    qos-level
        name: Slow
        sl: 3
        mtu-limit: 3
        rate-limit: 6
        packet-life: 12
    end-qos-level
    qos-level
        name: Keyed
        sl: 2
        pkey: 0x0002
    end-qos-level
end-qos-levels
qos-match-rules
    qos-match-rule
        qos-class: 7
        qos-level-name: Keyed
    end-qos-match-rule
    qos-match-rule
        service-id: 0x1234
        qos-level-name: Slow
    end-qos-match-rule
    qos-match-rule
        destination: Servers
        qos-level-name: Slow
    end-qos-match-rule
    qos-match-rule
        pkey: 0x0103
        qos-level-name: Slow
    end-qos-match-rule
end-qos-match-rules
"""
QOS = "qos TRUE\nqos_sl2vl 0,1,2,3,0,1,2,15,0,1,2,3,0,1,2,3\n"
# The settings, the partitions and the QoS policy.
SITES = {"plain": ("", "", ""), "lmc": ("lmc 2\n", "", ""), "partitions": ("", PARTITIONS, ""),
         "qos": (QOS, "", QOS_POLICY), "levels by partition": (QOS, PARTITIONS, ""),
         "everything": (QOS + "lmc 1\n", PARTITIONS, QOS_POLICY)}
ASKERS = {f"h{number}:{1 + number % 3 // 2}": host_guid(number) for number in (0, 1, 3, 4, 5, 8)}


def ask_both(build, folder, site, seed, count):
    """tacet-sm takes over from OpenSM, and so has the same LIDs and routes."""
    config, partitions, policy = SITES[site]
    (folder / "fabric").write_text(topology())
    if policy:
        (folder / "qos").write_text(policy)
    config += f"qos_policy_file {folder / 'qos'}\nsweep_interval 0\n"
    with model_fabric(build, folder / "fabric") as fabric:
        with fabric.manager(OPENSM, config, partitions=partitions) as opensm:
            opensm.wait_for_line("SUBNET UP")
            # Its first sweep fits the lane tables to numbers of lanes that it has yet to set.
            opensm.process.send_signal(signal.SIGHUP)
            wait_for("a second sweep", lambda: opensm.log.read_text().count("SUBNET UP") > 1)
            with clients(fabric) as ask:
                asker = Asker(seed, ASKERS, ask, bool(partitions))
                theirs = [(question, ask(question), asker.judge.work_out(question))
                          for question in asker.questions(count)]
        with fabric.manager(build / "bin/tacet-sm", config, partitions=partitions) as manager:
            manager.wait_for_line("SUBNET UP")
            with clients(fabric) as ask:
                return asker.judge, [(*row, ask(row[0])) for row in theirs]


def check(judge, rows):
    differing = [row for row in rows if not judge.is_identical(row[0], row[1], row[3])]
    wrong = [f"{question}\n  OpenSM: {theirs}\n  tacet-sm: {ours}"[:2000]
             for question, theirs, due, ours in differing
             if not judge.is_as_due(question, due, ours)]
    print(f"{len(rows)} questions, of which {len(differing)} meet a deliberate difference")
    assert not wrong, f"{len(wrong)} wrong, among them:\n" + "\n".join(sorted(wrong, key=len)[:5])
    assert len(differing) < len(rows) / 4
    answered = {question.kind for question, _, _, ours in rows if ours.records}
    assert answered >= {*TABLES, PATH, MULTIPATH}


@pytest.mark.parametrize("site", ["plain", pytest.param("everything", marks=pytest.mark.sanitized)])
def test_answers_are_opensms(build, tmp_path, site):
    check(*ask_both(build, tmp_path, site, 1, 1500))


@pytest.mark.heavy
@pytest.mark.parametrize("site", SITES)
def test_answers_are_opensms_at_length(build, tmp_path, site):
    check(*ask_both(build, tmp_path, site, 2, 5000))
