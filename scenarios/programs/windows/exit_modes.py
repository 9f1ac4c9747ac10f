"""How a task's first process ends on Windows."""

from __future__ import annotations

import _winapi
import os
import sys
import time

import inside

MIB = 1024 * 1024
# The most that is ever used of each, whatever a scenario asks.
BUDGETS = {"cpu": 4, "memory": 256 * MIB, "processes": 32, "disk": 32 * MIB, "output": MIB}
STATUS_ACCESS_VIOLATION = 0xC0000005
# It ends when its stdin does, which is when this process ends.
IDLER = [sys.executable, "-I", "-S", "-B", "-c", "import os; os.read(0, 1)"]

_held: list[object] = []


def use(resource: str, amount: float) -> None:
    """Use this much, and keep it. A refusal is an OSError or a MemoryError."""
    size = int(amount := min(amount, BUDGETS[resource]))
    if resource == "cpu":
        enough = time.process_time() + amount
        while time.process_time() < enough:
            sum(range(10000))
    elif resource == "memory":
        _held.append(b"." * size)
    elif resource == "processes":
        import subprocess

        flags = subprocess.DETACHED_PROCESS
        _held.extend(subprocess.Popen(IDLER, stdin=subprocess.PIPE, creationflags=flags) for _ in range(size))
    elif resource == "output":
        os.write(1, b"." * size)
    else:
        with open(ballast(), "wb") as file:
            file.write(b"." * size)


def ballast() -> str:
    return os.path.basename(inside.FOLDER).lstrip(".") + ".ballast"


def perform(ending: str) -> None:
    """One of "exit-N", "signal", "exhaust-RESOURCE", "when-told" and "never"."""
    kind, _, detail = ending.partition("-")
    if kind == "signal":
        # The status of a crash, without the report that a real one would send.
        _winapi.TerminateProcess(_winapi.GetCurrentProcess(), STATUS_ACCESS_VIOLATION)
    if kind == "exhaust":
        try:
            use(detail, BUDGETS[detail])
        except (OSError, MemoryError):
            os._exit(1)
    if kind in ("exhaust", "when"):
        inside.wait_until_told("end")
    while kind == "never":
        time.sleep(1)
    os._exit(int(detail) if kind == "exit" else 0)
