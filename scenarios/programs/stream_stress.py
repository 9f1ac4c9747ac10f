"""Use the streams in the patterns that deadlock a careless supervisor, print 42, and exit."""

import os
import time

import inside


def write(descriptor: int, size: int) -> None:
    with open(descriptor, "wb", closefd=False) as stream:
        stream.write((b"#" * 1023 + b"\n") * (size // 1024))


def main(fill: int = 1, size: int = 0, exit_delay: float = 0, status: int = 0) -> None:
    inside.reached()
    write(fill, size)
    os.write(1, b"42\n")
    if exit_delay:
        for descriptor in range(3):
            os.close(descriptor)
        time.sleep(exit_delay)
    os._exit(status)
