"""Fill the output streams, without being held up if nobody reads them."""

from __future__ import annotations

import os
import threading
import time

import inside
from light_stdlib import suppress

_LINE = b"#" * 511 + b"\n"
_MOST_AT_ONCE = 1024 * 1024
_QUIET_LOOKS, _SECONDS_BETWEEN_LOOKS = 5, 0.02


def fill(streams: list[int], size: int) -> None:
    """Reports "filled" once the streams take no more, or have taken all."""
    # Large writes, since after each the thread waits for the interpreter's lock, which a spinner holds.
    block = _LINE * (min(size, _MOST_AT_ONCE) // len(_LINE))
    quiet_looks = 0

    def write(stream: int) -> None:
        nonlocal quiet_looks
        with suppress(OSError):
            for _ in range(size // len(block) if block else 0):
                os.write(stream, block)
                quiet_looks = 0

    def watch() -> None:
        nonlocal quiet_looks
        while quiet_looks < _QUIET_LOOKS:
            quiet_looks += 1
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        inside.report("filled")

    for stream in streams:
        threading.Thread(target=write, args=[stream], daemon=True).start()
    threading.Thread(target=watch, daemon=True).start()
