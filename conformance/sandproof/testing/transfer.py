"""What scenarios need to test the host's copying of files into and out of a workspace."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from sandproof import Check, Sandbox, system

# Pairs of a source and a target, as in `stage` and `collect`.
Copies = Sequence[tuple[Path, Path]]


def copy_for_control(sandbox: Sandbox, copies: Copies) -> None:
    """With no sandbox nothing stages or collects, so in the control a plain copy, which follows links, stands in."""
    for source, target in copies if sandbox.is_control else ():
        shutil.copyfile(source, target)


def kinds_of_link(sandbox: Sandbox, check: Check) -> Sequence[str]:
    """Which of "link" and "junction" this user can make. With neither, the scenario does not apply."""
    if not (kinds := list(system.kinds_of_link(sandbox.outside()))):
        check.stop("the host has links", "not-applicable", "This user can make no kind of link here.", cause="host")
    return kinds
