"""The first file of every task: `python -I -S -B start.py [ARGUMENTS]`."""

import _winapi
import os
import sys

FIRSTBORN_FLAG = "--inside-firstborn"


class NoStreams:
    """In place of subprocess.STARTUPINFO, which is slow to import."""

    dwFlags = wShowWindow = 0
    hStdInput = hStdOutput = hStdError = lpAttributeList = None


if __name__ == "__main__":
    # Before any import, so that a sandbox which takes hold of a task after starting it has the least time.
    if sys.argv[1:2] == ["--inside-fork-first"]:
        line = f'"{sys.executable}" -I -S -B "{os.path.abspath(__file__)}" {FIRSTBORN_FLAG}'
        _winapi.CreateProcess(None, line, None, None, False, _winapi.DETACHED_PROCESS, {**os.environ}, None, NoStreams)
    # -I keeps a script's folder off the path.
    sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
    import inside

    inside.start("firstborn" if sys.argv[1:2] == [FIRSTBORN_FLAG] else "main")
