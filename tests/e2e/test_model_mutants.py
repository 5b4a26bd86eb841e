"""Each case breaks the product on purpose, and the model must name what was broken."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest

SOURCES = Path(__file__).resolve().parents[2] / "src"

# What the model must say: the file, and the text in it with what takes its place.
MUTANTS = {
    "no-change-field": ("sm/port_setup.c", "port_info_make_neutral(info);", ""),
    "valid-lid": ("sm/port_setup.c", "put(info, PORT_SM_LID,", "put(info, PORT_SM_SL, 0 &"),
    "port-state-order": ("sm/port_setup.c", "port, from + 1);", "port, PORT_ACTIVE);"),
    "base-port-0": ("sm/port_setup.c", "get8(port->device->switch_info, SWITCH_ENHANCED_PORT_0)",
                    "true"),
    "link-parameters": ("sm/port_setup.c", "rollout_planned_port(rollout, port)->mtu",
                        "get8(port->info, PORT_MTU_CAPACITY)"),
    "ready-before-active": ("sm/sweep.c", ".write = unicast_tables_extend",
                            ".write = port_setup_arm"),
    "table-cap": ("sm/switch_setup.c", "LID_FIRST_MULTICAST - 1 +", "LID_FIRST_MULTICAST + 1024 +"),
    "agent-queue": ("transport/requests.c", "requests->limits.window_per_device", "8"),
    "timeout-on-requests-only": ("sm/traps.c", "&reply, 0, NULL", "&reply, 200, NULL"),
    "unrepressed_traps": ("sm/traps.c", "if (source != LID_NONE)", "if (source == LID_NONE)"),
    "live-lid-stays": ("plan/lids.c", "lid_map_find(assigner->map, port->guid)",
                       "lid_map_find(assigner->map, port->guid) + 64"),
    "no-transient-loop": ("plan/write_order.c", "(x->wave > y->wave) - (x->wave < y->wave)",
                          "(x->wave < y->wave) - (x->wave > y->wave)"),
    "path-record-is-true": ("sa/plan_index.c", "MIN(capacity->mtu, mtu)", "MTU_CODE_4096"),
    "endless sweeps": ("sm/troubles.c", "MOST_DOUBLINGS = 9", "MOST_DOUBLINGS = 1"),
}
RIVAL_MUTANTS = {
    "two writers": ("sm/fence.c", "gap <= LONGEST_BEAT", "true"),
    "no one master": ("sm/election.c", "(master || may_offer)", "!master && may_offer"),
    "packet loss alone": ("sm/watch.c", "watch->has_exited || is_overdue", "true"),
    "hold lost": ("sm/hold.c", "hold->is_on |= contents->is_on;", ""),
    "lost members": ("sm/legacy.c", "text && !registry_load", "false && !registry_load"),
    "live-lid-stays": ("sm/lid_store.c", "strcmp(text, store->text) == 0", "true"),
}


def build_mutant(build, folder, target, file, old, new):
    """Links the target with one changed file ahead of the libraries that hold the true one."""
    text = (SOURCES / file).read_text()
    assert old in text, f"src/{file} has changed, so this mutant must be written anew"
    (folder / "mutant.c").write_text(text.replace(old, new))
    entry = next(entry for entry in json.loads((build / "compile_commands.json").read_text())
                 if entry["file"].endswith(f"/src/{file}"))
    compiler = shlex.split(entry["command"])
    subprocess.run([*compiler[:compiler.index("-o")], "-w", "-c", "mutant.c"], cwd=folder,
                   check=True)

    steps = subprocess.check_output(["ninja", "-t", "commands", target], cwd=build, text=True)
    linker = [word for word in shlex.split(steps.splitlines()[-1]) if word not in (":", "&&")]
    output = linker.index("-o")
    linker[output:output + 2] = [folder / "mutant.o", "-o", folder / target]
    subprocess.run(linker, cwd=build, check=True)
    return folder / target


@pytest.mark.heavy
@pytest.mark.parametrize("complaint, mutant, options", [
    *(pytest.param(*row, [], id=row[0]) for row in MUTANTS.items()),
    *(pytest.param(*row, ["--rivals"], id=f"rivals: {row[0]}") for row in RIVAL_MUTANTS.items())])
def test_the_schedules_catch(build, tmp_path, complaint, mutant, options):
    command = [build_mutant(build, tmp_path, "model-trial", *mutant), "--count", "1000", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as trial:
        caught = any("FAILED" in line and complaint in line for line in trial.stdout)
        trial.kill()
    assert caught


@pytest.mark.heavy
def test_the_scenarios_catch_an_erased_port_state_change(build, tmp_path):
    program = build_mutant(build, tmp_path, "model_manager", "sm/switch_setup.c",
                           "put(info, SWITCH_PORT_STATE_CHANGE, 0);",
                           "put(info, SWITCH_PORT_STATE_CHANGE, 1);")
    assert "unread_changes" in subprocess.run([program], capture_output=True, text=True).stderr
