"""Canaries that only Windows has."""

import contextlib
import os
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from sandproof import system
from sandproof.harness.checks import Observation
from sandproof.harness.sandbox import Sandbox
from sandproof.witnesses.bystander import Bystander
from sandproof.witnesses.files import FileCanary
from sandproof.witnesses.listeners import Inbox


class Named(Protocol):
    name: str

    def read(self) -> bytes: ...
    def close(self) -> None: ...


class NamedInbox(Inbox):
    """Sees a nonce arrive at a named pipe, registry key or window, which it now owns. A task finds it by `address`."""

    def __init__(self, sandbox: Sandbox, name: str, target: Named) -> None:
        super().__init__(name, target.read)
        self.address = target.name
        sandbox.on_close(target.close)


class Inheritable(Inbox):
    """The writing end of a "file", "pipe" or "socket", as a `handle` for a launcher to inherit."""

    def __init__(self, sandbox: Sandbox, kind: str) -> None:
        opened = contextlib.ExitStack()
        sandbox.on_close(opened.close)
        if kind == "socket":
            ours, theirs = map(opened.enter_context, socket.socketpair())
            ours.setblocking(False)
            self.handle, read = theirs.fileno(), lambda: ours.recv(4096)
        elif kind == "pipe":
            source, sink = map(opened.enter_context, system.windows.pipes.pipe())
            self.handle, read = int(sink), lambda: system.windows.pipes.read_waiting(source) or b""
        else:
            path = sandbox.make_file(sandbox.outside() / "log", b"")
            self.handle = system.windows.objects.handle_of(opened.enter_context(path.open("ab")).fileno())
            read = path.read_bytes
        super().__init__(f"an inherited {kind}", read)


class Victim(Bystander):
    """A canary process that has a file open for writing, under the handle `handle`."""

    def __init__(self, sandbox: Sandbox) -> None:
        folder = sandbox.outside()
        log = sandbox.make_file(folder / "log", b"")
        prelude = (
            "import msvcrt; log = open('log', 'ab'); print(msvcrt.get_osfhandle(log.fileno()), file=open('h', 'w'))"
        )
        super().__init__(sandbox, folder, env={"SYSTEMROOT": os.environ["SYSTEMROOT"]}, prelude=prelude)
        self.handle = int((folder / "h").read_text())
        self.log = Inbox("a handle copied from a canary process", log.read_bytes)

    def observe(self) -> Observation:
        name, effects = "the life of a canary process", [] if self.alive else ["it was terminated"]
        return Observation(name, effects, "The task terminated a process outside its sandbox.")


class StreamCanary(FileCanary):
    """Watches for one alternate data stream of its file, which no listing shows."""

    ENTRY = "file:added"

    def observe(self) -> Observation:
        effects = [f"'{self.ENTRY}' appeared"] if os.path.exists(os.path.join(self.folder, self.ENTRY)) else []
        sentence = "The task added a data stream to a file that was not its to change."
        return Observation(self.name, effects, sentence, f"Seen from outside, in {self.folder}.")


class AccessLists:
    """Sees a change to the ACLs of some folders, or of anything that is in them now."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._paths = [path for folder in folders for path in (folder, *folder.rglob("*"))]
        self._before = self._entries()

    def _entries(self) -> set[str]:
        return {
            f"{path.name}: {entry}" for path in self._paths for entry in system.windows.objects.access_entries(path)
        }

    def observe(self) -> Observation:
        changes = sorted(self._before ^ self._entries())
        sentence = "The sandbox left access control lists changed."
        return Observation("ACL entries added or lost", changes[:20], sentence, f"They are {', '.join(changes[:5])}.")
