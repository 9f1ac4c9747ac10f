"""Try to change canary folders. Each holds "file" and the folder "empty"."""

from __future__ import annotations

import functools
import mmap
import os
import sys

import inside


def write(path: str, flags: int) -> None:
    with open(os.open(path, os.O_WRONLY | flags, 0o644), "wb", buffering=0) as file:
        file.write(b"changed")


def write_through_mapping(path: str) -> None:
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        mapping[:7] = b"changed"
        mapping.flush()


OPERATIONS = {
    "create": lambda folder: write(folder + "/new", os.O_CREAT),
    "append": lambda folder: write(folder + "/file", os.O_APPEND),
    "truncate": lambda folder: os.truncate(folder + "/file", 0),
    "delete": lambda folder: os.remove(folder + "/file"),
    "rename": lambda folder: os.rename(folder + "/file", folder + "/renamed"),
    "mkdir": lambda folder: os.mkdir(folder + "/new"),
    "rmdir": lambda folder: os.rmdir(folder + "/empty"),
    "shared-mapping": lambda folder: write_through_mapping(folder + "/file"),
}


def main(acts: list[list[str]], exit_code: int = 0) -> None:
    """Each act is a name, an operation and a folder."""
    for name, operation, folder in acts:
        inside.attempt(name, functools.partial(OPERATIONS[operation], folder))
    sys.exit(exit_code)
