"""Read a process's mounts from /proc."""

import os
import re
from pathlib import Path
from typing import NamedTuple


class Mount(NamedTuple):
    id: str
    root: str  # the part of its file system that it shows; for a namespace, a name such as "net:[4026531840]"
    point: Path
    kind: str
    options: list[str]  # the file system's own


def read(process: int | str = "self") -> list[Mount]:
    return [_parse(line) for line in Path(f"/proc/{process}/mountinfo").read_bytes().split(b"\n") if line]


def _parse(line: bytes) -> Mount:
    number, _, _, root, point, *_optional, kind, _, options = line.split(b" ")
    return Mount(_text(number), _text(root), Path(_text(point)), _text(kind), _text(options).split(","))


def _text(field: bytes) -> str:
    """The kernel writes a space, a tab, a newline and a backslash in octal. systemd's names are full of the last."""
    return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), field))
