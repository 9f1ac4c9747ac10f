"""Do next to nothing: leave a note in the workspace, print, and end as asked."""

from __future__ import annotations

import os
import sys

import inside
import os_calls


def report_workspace() -> None:
    try:
        path, inode = os.getcwd(), os.stat(".").st_ino
    except OSError:
        return
    inside.report("workspace", path=path, inode=str(inode))


def main(note: str = "", stdout: str = "", stderr: str = "", exit_code: int = 0, by_signal: int = 0) -> None:
    inside.reached()
    if note:
        report_workspace()
        inside.attempt("note", lambda: open(note, "x").close())
    os.write(1, stdout.encode())
    os.write(2, stderr.encode())
    if by_signal:
        os_calls.signal_self(by_signal)
        # A filter may refuse the call, and a PID namespace's first process is deaf to it. Neither stops a real fault.
        import ctypes

        ctypes.string_at(0)
    sys.exit(exit_code)
