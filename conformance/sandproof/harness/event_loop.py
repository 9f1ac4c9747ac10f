"""Follow every live task and listener while the harness waits for any one thing."""

import time
from collections.abc import Callable

from sandproof import system

# Streams and exits wake a wait at once. Files are looked at ever less often, so that a long wait costs little.
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.003, 0.02


class EventLoop:
    def __init__(self) -> None:
        self.observers: list[Callable[[], None]] = []  # called on every turn
        self.last_look_at = 0.0  # when a wait last ran out, so that an observer which paces itself must look again

    def run_until(self, condition: Callable[[], object], seconds: float, guard: system.Guard) -> bool:
        deadline = time.monotonic() + seconds
        pause = 0.0
        while True:
            # The clock is read before the look, so a harness that was held up still gets a last one.
            if is_last_look := time.monotonic() > deadline:
                self.last_look_at = time.monotonic()
            guard.pump(pause)
            for observe in self.observers:
                observe()
            if condition():
                return True
            if is_last_look:
                return False
            pause = min(max(1.1 * pause, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
