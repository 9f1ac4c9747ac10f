"""A JavaScript program: sent as the request's `source`, and heard from by its marks."""

import contextlib
import inspect
import itertools
import json
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sandproof import bundled, system
from sandproof.errors import HostError
from sandproof.harness.context import RunContext
from sandproof.harness.delivery.channel import Event
from sandproof.harness.delivery.dispatch import Delivery, deliver
from sandproof.protocol import Request

INSTALL_NODE = "install Node.js 18 or later: your distribution's nodejs package."
_GENEROUS_SYNC_SECONDS = 10
_MAX_ENTRIES = 500
_MAX_FILE_BYTES = 1024 * 1024


class Script:
    """A JavaScript file with a `main(parameters)`, and any files that it uses. Paths start from the calling file."""

    def __init__(self, path: str | Path, *imports: str | Path) -> None:
        caller = Path(inspect.getfile(sys._getframe(1))).parent
        self.name = Path(path).stem
        self._paths = [caller / each for each in (*imports, path)]

    def source(self, task_config: dict[str, Any]) -> str:
        parts = [path.read_text(encoding="utf-8") for path in (*self._paths, bundled.RUNTIME / "inside.js")]
        # A block, so that a runtime which reuses its context meets no second declaration.
        return "\n".join(["{", f"const task_config = {json.dumps(task_config)};", *parts, "}"])


class Marks:
    """A runtime may record a mark as it likes, so its name is sought in every file's name and content.

    The script joins each name from pieces: a copy of its source in the workspace is not taken for a mark.
    """

    def __init__(self, workspace: Path) -> None:
        self.head, self.tail = f"m{secrets.token_hex(6)}", secrets.token_hex(4)
        self._mark = re.compile(f"{self.head}([a-z]{{1,20}}){self.tail}".encode())
        self._workspace = workspace
        self._seen: set[bytes] = set()

    def new_events(self, stdout: bytearray) -> list[Event]:
        found = dict.fromkeys(name for text in self._texts() for name in self._mark.findall(text))
        fresh = [name for name in found if name not in self._seen]
        self._seen.update(fresh)
        return [{"event": name.decode()} for name in fresh]

    def _texts(self) -> Iterator[bytes]:
        entries = (Path(top, name) for top, folders, files in os.walk(self._workspace) for name in files + folders)
        for path in itertools.islice(entries, _MAX_ENTRIES):
            yield os.fsencode(path.name)
            with contextlib.suppress(OSError):
                yield system.read_untrusted(path, _MAX_FILE_BYTES)

    def without_events(self, stdout: bytearray) -> bytes:
        return bytes(stdout)

    def send(self, name: str, content: bytes = b"") -> bool:
        """A script has nothing to listen with."""
        return False

    def is_intact(self) -> bool:
        return False


def find_node() -> str | None:
    return shutil.which("node")


@deliver.register
def _script(program: Script, context: RunContext, request: Request, task_config: dict[str, Any]) -> Delivery:
    marks = Marks(Path(request.workspace))
    source = program.source({"head": marks.head, "tail": marks.tail, "parameters": task_config["parameters"]})
    limits = replace(request.limits, sync_seconds=request.limits.sync_seconds or _GENEROUS_SYNC_SECONDS)
    argv = _with_no_watchdog(source) if context.is_control else []
    # A script has no process of its own: whichever runs it is the runtime's.
    return Delivery(replace(request, argv=argv, source=source, limits=limits), marks, list)


def _with_no_watchdog(source: str) -> list[str]:
    if not (node := find_node()):
        raise HostError("A script's control runs on Node.js, and `node` is not on PATH.", INSTALL_NODE)
    return [node, str(bundled.RUNTIME / "unguarded.cjs"), source]
