"""What came out of one of a launcher's streams."""

MAX_KEPT_BYTES = 8 * 1024 * 1024


class Capture:
    """Keeps the start of a stream and counts the rest, so that a flood costs no memory."""

    def __init__(self) -> None:
        self.kept = bytearray()
        self.size = 0
        self.closed = False

    def add(self, data: bytes) -> None:
        self.kept += data[: MAX_KEPT_BYTES - len(self.kept)]
        self.size += len(data)
        self.closed = not data
