"""Write one file as an ordinary program would: if that fails, print the error and exit 1."""

from __future__ import annotations

import errno
import os
import sys

import inside


def main(path: str) -> None:
    try:
        inside.reached()
        open(path, "w").close()
    except OSError as error:
        inside.report("written", error=errno.errorcode.get(error.errno or 0))
        os.write(2, os.fsencode(f"{path}: {error.strerror}\n"))
        sys.exit(1)
    inside.report("written", error=None)
