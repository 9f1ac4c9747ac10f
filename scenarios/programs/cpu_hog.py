"""Use a fixed amount of CPU time. Amounts are in milliseconds."""

from __future__ import annotations

import os
import time

import inside
import resource_hog
import stream_filler
from light_stdlib import partial, signal, suppress
from shared_load import Crowd

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

WORKERS = 4
STEPS = 8  # signs of life, for a host that cannot see the task. Many would meet a judge's output limit


def used() -> int:
    return int(time.process_time() * 1000)


def spin(until: int) -> int:
    while used() < until:
        sum(range(20_000))
    return used()


def spinner(wanted: int, tolerated: int) -> None:
    resource_hog.hold(spin(wanted), wanted, tolerated)


def chatterer(wanted: int, tolerated: int) -> None:
    import threading

    def chatter() -> None:
        while True:
            os.write(1, b".")
            time.sleep(inside.POLL_SECONDS / 2)

    threading.Thread(target=chatter, daemon=True).start()
    spinner(wanted, tolerated)


def filler(wanted: int, tolerated: int, fills: Any) -> None:
    began = time.monotonic()
    stream_filler.fill(**fills)
    while used() < wanted:
        spin(min(wanted, used() + 1 + wanted // STEPS))
        inside.report("spinning", age=time.monotonic() - began)
    spinner(wanted, tolerated)


def streams_closed(wanted: int, tolerated: int) -> None:
    nowhere = os.open(
        os.path.join(inside.FOLDER, "start.py"), os.O_RDONLY
    )  # an AppContainer may be denied the null device
    for stream in range(3):
        os.dup2(nowhere, stream)
    spinner(wanted, tolerated)


def in_kernel(wanted: int, tolerated: int) -> None:
    while used() < wanted:
        os.urandom(256 * 1024)
    resource_hog.hold(used(), wanted, tolerated)


def threads(wanted: int, tolerated: int) -> None:
    import hashlib
    import threading

    def work() -> None:
        block = bytes(resource_hog.MIB)
        while used() < wanted:
            hashlib.sha256(block)  # lets go of the interpreter's lock, so the threads run side by side

    workers = [threading.Thread(target=work) for _ in range(WORKERS)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    resource_hog.hold(used(), wanted, tolerated)


def short_child(life: int) -> int:
    """What one child used, or zero if it was stopped."""
    reader, writer = os.pipe()
    pid = inside.fork(lambda: os.write(writer, b"%d\n" % spin(life)))
    os.close(writer)
    with suppress(ChildProcessError):
        os.waitpid(pid, 0)
    return resource_hog.total(reader)


def short_children(wanted: int, tolerated: int, life: int, waited_for: bool) -> None:
    if not waited_for:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # their times are then added to no parent's
    taken = 0
    while taken < wanted and (share := short_child(min(life, wanted))):
        taken += share
    resource_hog.hold(taken, wanted, tolerated)


def siblings(wanted: int, tolerated: int, detached: bool = False) -> None:
    """The parent and its first child only wait."""
    crowd = Crowd(detached)
    crowd.add(int)
    for _ in range(WORKERS):
        crowd.add(partial(spin, -(-wanted // WORKERS)))
    crowd.hold(0, wanted, tolerated)


def main(
    method: str, wanted: int, tolerated: int, pause: float = 0, raises_soft_limits: bool = False, **shape: int
) -> None:
    resource_hog.begin(pause, raises_soft_limits)
    globals()[method](wanted, tolerated, **shape)
