"""The first file of every task: `python -I -S -B start.py [ARGUMENTS]`."""

import os
import sys

if __name__ == "__main__":
    # Before any import, so that a sandbox which takes hold of a task after starting it has the least time.
    is_firstborn = sys.argv[1:2] == ["--inside-fork-first"] and os.fork() == 0
    # -I keeps a script's folder off the path.
    sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
    import inside

    inside.start("firstborn" if is_firstborn else "main")
