"""Anonymous pipes, which Windows can neither poll nor make non-blocking."""

import _winapi
import contextlib
import threading

from sandproof.system.windows import api

_BUFFER_BYTES = 64 * 1024


def pipe() -> tuple[api.Handle, api.Handle]:
    """The reading end and the writing end."""
    reading, writing = _winapi.CreatePipe(None, _BUFFER_BYTES)
    return api.Handle(reading), api.Handle(writing)


def read_waiting(source: int) -> bytes | None:
    """What can be read without blocking: None if there is nothing yet, and empty at the end."""
    try:
        size = _winapi.PeekNamedPipe(source)[-2]
    except BrokenPipeError:
        return b""
    return (_winapi.ReadFile(source, size)[0] or None) if size else None


def feed(destination: api.Handle, data: bytes) -> None:
    """Write it all and close the pipe, in a thread that ends early once the last reader has gone."""

    def send() -> None:
        with destination, contextlib.suppress(OSError):
            for start in range(0, len(data), _BUFFER_BYTES):
                _winapi.WriteFile(destination, data[start : start + _BUFFER_BYTES])

    if data:
        threading.Thread(target=send, daemon=True).start()
    else:
        destination.close()
