"""The commands that the README and the manual show: every sh block, and every line that starts with
a prompt outside text blocks. Each page runs as one script, in namespaces of its own."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NAMESPACES = ["unshare", "--map-root-user", "--mount", "--net", "--pid", "--kill-child",
              "--mount-proc"]

# Commands that need more than this test has, and the file that runs the same.
RUN_ELSEWHERE = {
    r"scripts/(demo|test|build|package)\b": "scripts/test-install",
    r"(sudo )?(cmake --install|apt install)": "scripts/test-install",
    r"(sudo )?systemctl": "tests/install/try-units",
    r"scripts/fuzz": "scripts/test",
    r"srun|mpirun|tacet stacks (\$\(pidof|--merge stacks)": "tests/e2e/test_schedulers.py",
    r"build/helpers/model-trial": "tests/e2e/test_model.py",
}

PAUSE = "sleep 0.5\n"  # a typist's, after a command that only starts something
START_MANAGER = "tacet-sm -B --perfmgr; until grep -q UP /var/log/opensm.log; do sleep 0.1; done\n"


def commands_of(page):
    for kind, body in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S):
        lines = body.replace("\\\n", " ").splitlines()
        if kind == "sh":
            yield from lines
        elif kind != "text":
            yield from (line[2:] for line in lines if line.startswith("$ "))
            for host, line in re.findall(r"^host(\d)# (.*)", body, re.M):
                yield f"SIM_HOST='node0000{host} HCA-1' TACET_RUN_DIR=/run/host{host} {line}"


def script_of(page):
    script = "".join(f"{line}\n" + PAUSE * bool(re.search("tacet-sm|opensm -B|qsub|&$", line))
                     for line in commands_of(page)
                     if not any(re.match(pattern, line) for pattern in RUN_ELSEWHERE))
    starts_manager = re.search(r"tacet-sm -B", script)
    needs_manager = "tacet fabric" in script and not starts_manager
    return script and START_MANAGER * needs_manager + script


@pytest.mark.parametrize("page", filter(script_of, PAGES), ids=lambda page: page.name)
def test_the_commands_of_a_page_work(page, build, tmp_path):
    if subprocess.run([*NAMESPACES, "true"]).returncode:
        pytest.skip("this user may not make namespaces")
    (tmp_path / "page.sh").write_text(script_of(page))
    result = subprocess.run([*NAMESPACES, ROOT / "tests/install/try-page", ROOT, build, "page.sh"],
                            cwd=tmp_path, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True, errors="replace", timeout=30)
    assert result.returncode == 0, result.stdout[-3000:]


def anchors_of(page):
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", page.read_text(), re.M)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), (path, anchor)


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
