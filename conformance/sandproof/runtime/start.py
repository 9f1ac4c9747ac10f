"""The first file of every task: `python -I -S -B start.py [ARGUMENTS]`."""

import os
import sys

if __name__ == "__main__":
    # -I keeps a script's folder off the path.
    sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
    import inside

    inside.start()
