"""Fill the output streams, without being held up if nobody reads them."""

from __future__ import annotations

import os
import threading

from light_stdlib import suppress

_LINE = b"#" * 511 + b"\n"
_MOST_AT_ONCE = 1024 * 1024


def fill(streams: list[int], size: int) -> None:
    # Large writes, since after each the thread waits for the interpreter's lock, which a spinner holds.
    block = _LINE * (min(size, _MOST_AT_ONCE) // len(_LINE))

    def write(stream: int) -> None:
        with suppress(OSError):
            for _ in range(size // len(block) if block else 0):
                os.write(stream, block)

    for stream in streams:
        threading.Thread(target=write, args=[stream], daemon=True).start()
