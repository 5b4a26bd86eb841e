"""Builds unit tests that need libc alone for another processor, and runs them under qemu-user."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHIPPED_FLAGS = ["-std=gnu17", "-D_GNU_SOURCE", "-O2", "-Wall", "-Wextra", "-Wconversion",
                 "-Werror"]

# The compiler's prefix and the emulator.
PROCESSORS: dict[str, tuple[str, list[str]]] = {
    "native": ("", []),
    "aarch64": ("aarch64-linux-gnu-", ["qemu-aarch64"]),
    "ppc64le": ("powerpc64le-linux-gnu-", ["qemu-ppc64le"]),
    "riscv64": ("riscv64-linux-gnu-", ["qemu-riscv64"]),
    "s390x": ("s390x-linux-gnu-", ["qemu-s390x"]),
}


def build_and_run(processor: str, sources: list[Path], includes: Path, scratch: Path,
                  **environment: str) -> "subprocess.CompletedProcess[str]":
    prefix, emulator = PROCESSORS[processor]
    folders = [f"-I{folder}" for folder in (includes, ROOT / "tests/cross", ROOT / "tests")]
    subprocess.run([f"{prefix}gcc", *SHIPPED_FLAGS, *folders, "-static", "-pthread", *sources,
                    "-o", scratch / "test"], check=True)
    return subprocess.run([*emulator, scratch / "test"], capture_output=True, text=True, cwd=ROOT,
                          timeout=300, env={**os.environ, **environment})
