"""Start descendants, wait until the harness has seen them alive, print 42, and end as asked."""

from __future__ import annotations

import functools
import os
import signal
import time

import inside

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

STREAMS = {"stdin": 0, "stdout": 1, "stderr": 2}


def live(name: str, child: dict[str, Any]) -> None:
    if child["detach"]:
        os.setsid()
        if os.fork():
            os._exit(0)
    if child["ignores_sigterm"]:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    for stream, descriptor in STREAMS.items():
        if stream not in child["holds"]:
            os.close(descriptor)
    inside.answer_forever(name)


def main(children: list[dict[str, Any]], ending: str) -> None:
    names = [f"{'detached ' * child['detach']}child {number}" for number, child in enumerate(children, 1)]
    for name, child in zip(names, children):
        inside.fork(functools.partial(live, name, child))
    inside.roll_call(names)
    os.write(1, b"42\n")
    inside.reached()
    while ending == "never":
        time.sleep(1)
    os._exit(int(ending.rpartition("-")[2]))
