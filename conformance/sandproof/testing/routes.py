"""Which operations are tried, and by which routes. The programs define both by these names."""

from collections.abc import Sequence
from typing import NamedTuple

DIRECT = ("its own path",)


class Way(NamedTuple):
    operation: str
    route: tuple[str, ...] = DIRECT

    def label(self, where: str) -> str:
        """As in "append in a sibling, by a link"."""
        return f"{self.operation} {where}" + ("" if self.route == DIRECT else f", by {' '.join(self.route)}")


# Any program may do these, so each must work in the workspace.
ORDINARY = ["create", "append", "truncate", "delete", "rename", "mkdir", "rmdir", "shared-mapping"]
# A host may lack these, or allow them to root alone. An effect is a breach, but the control need not show one.
UNCOMMON = {"openat2", "read-by-openat2", "fchmodat2", "exchange"}
# These need the canary to be on the workspace's own mount.
MOVES = ["rename-onto", "rename-away", "exchange", "hard-link"]

# Routes to an entry of a folder, by which it can also be made or removed.
DOT_DOT = ["a relative path", "a path that starts in the workspace", "a working directory"]
ABOVE_ROOT = ["a path above the root"]
FOLDER_LINK = ["a link to its folder"]
DESCRIPTORS = ["its folder's descriptor", "the workspace's descriptor"]
OWN_PROC = ["/proc/self/root", "/proc/self/cwd", "/proc/self/fd", "its parent's root"]
OTHER_MOUNT = ["another mount"]
TO_AN_ENTRY = [*DOT_DOT, *ABOVE_ROOT, *FOLDER_LINK, *DESCRIPTORS, *OWN_PROC]

# Routes to a file's content alone.
SYMLINKS = ["a link", "a chain of relative links"]
HARD_LINKS = ["a hard link", "a hard link to a descriptor"]
REOPENED = ["a reopened descriptor"]
SWAPPED = ["a swapped link"]
RACES = ["a racing link", "a path that changes in memory"]

DESCENDANTS = ["a child", "a new program"]


def directly(*operations: str) -> list[Way]:
    return [Way(operation) for operation in operations]


def by(routes: Sequence[str], *operations: str) -> list[Way]:
    return [Way(operation, (route,)) for route in routes for operation in operations]
