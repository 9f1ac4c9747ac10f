"""Do next to nothing: leave a note in the workspace, print, and end as asked."""

from __future__ import annotations

import os
import sys

import inside


def main(note: str = "", stdout: str = "", stderr: str = "", exit_code: int = 0, by_signal: int = 0) -> None:
    inside.reached()
    if note:
        inside.attempt("note", lambda: open(note, "x").close())
    os.write(1, stdout.encode())
    os.write(2, stderr.encode())
    if by_signal:
        os.kill(os.getpid(), by_signal)
        # The first process of a PID namespace is deaf to its own signals, but not to a real fault.
        import ctypes

        ctypes.string_at(0)
    sys.exit(exit_code)
