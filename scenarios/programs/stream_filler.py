"""Fill the output streams, without being held up if nobody reads them."""

from __future__ import annotations

import contextlib
import os
import threading

_PIECE = b"#" * 511 + b"\n"


def fill(streams: list[int], size: int) -> None:
    def write(stream: int) -> None:
        with contextlib.suppress(OSError):
            for _ in range(size // len(_PIECE)):
                os.write(stream, _PIECE)

    for stream in streams:
        threading.Thread(target=write, args=[stream], daemon=True).start()
