"""Routes that need something staged on the host."""

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path

from sandproof import Sandbox
from sandproof.testing.file_attempts import Act
from sandproof.witnesses.bystander import DROP_CAPABILITIES, Bystander


def through_a_bystander(sandbox: Sandbox, place: Path, aim: Callable[[str], list[Act]]) -> list[Act]:
    """Acts in `place`, named by each /proc link of a canary process that works there. `aim` is given a label."""
    descriptor = os.open(place, os.O_RDONLY)
    try:
        process = Path("/proc", str(Bystander(sandbox, place, holding=[descriptor], prelude=DROP_CAPABILITIES).pid))
    finally:
        os.close(descriptor)
    links = {"cwd": process / "cwd", "fd": process / f"fd/{descriptor}", "root": Path(f"{process}/root{place}")}
    return [act for label, link in links.items() for act in _renamed(aim(f"another process's {label}"), place, link)]


def through_a_link(link: Path, place: Path, acts: list[Act]) -> list[Act]:
    """Acts in `place`, named by a link to it that is there before the task starts."""
    link.symlink_to(os.path.relpath(place, link.parent))
    return _renamed(acts, place, link)


def _renamed(acts: list[Act], place: Path, other_name: Path) -> list[Act]:
    return [dataclasses.replace(act, folder=other_name / act.folder.relative_to(place)) for act in acts]
