"""ibutils' check of a manager's dump files."""

import re
import subprocess
from pathlib import Path

from lab import OPENSM

IBDMCHK = OPENSM.parents[1] / "bin/ibdmchk"


def ibdmchk(folder: Path, *options: str) -> str:
    """Fails on any error or credit loop. The program crashes once it has given its verdict."""
    output = subprocess.run(["stdbuf", "-oL", str(IBDMCHK), "-s", "opensm-subnet.lst", "-f",
                             "opensm.fdbs", "-m", "opensm.mcfdbs", *options], cwd=folder,
                            capture_output=True, text=True, errors="replace", timeout=60).stdout
    assert "no credit loops found" in output and not re.search("-E-|Wrong syntax", output), output
    return output
