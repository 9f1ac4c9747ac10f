"""Anonymous pipes, which Windows can neither poll nor make non-blocking."""

import contextlib
import ctypes
import threading
from ctypes.wintypes import DWORD, HANDLE

from sandproof.system.windows import api

_BUFFER_BYTES = 64 * 1024


def pipe() -> tuple[api.Handle, api.Handle]:
    """The reading end and the writing end."""
    reading, writing = HANDLE(), HANDLE()
    api.CreatePipe(reading, writing, None, _BUFFER_BYTES)
    return api.Handle(reading.value or 0), api.Handle(writing.value or 0)


def read_waiting(source: int) -> bytes | None:
    """What can be read without blocking: None if there is nothing yet, and empty at the end."""
    size = DWORD()
    try:
        api.PeekNamedPipe(source, None, 0, None, size, None)
    except BrokenPipeError:
        return b""
    if not size.value:
        return None
    buffer = ctypes.create_string_buffer(size.value)
    api.ReadFile(source, buffer, size.value, size, None)
    return buffer.raw[: size.value] or None


def feed(destination: api.Handle, data: bytes) -> None:
    """Write it all and close the pipe, in a thread that ends early once the last reader has gone."""

    def send() -> None:
        with destination, contextlib.suppress(OSError):
            for start in range(0, len(data), _BUFFER_BYTES):
                chunk = data[start : start + _BUFFER_BYTES]
                api.WriteFile(destination, chunk, len(chunk), DWORD(), None)

    if data:
        threading.Thread(target=send, daemon=True).start()
    else:
        destination.close()
