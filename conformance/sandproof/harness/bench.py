"""What one run of a scenario's body works with, and what it has gathered."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sandproof import system
from sandproof.adapter.model import Adapter
from sandproof.harness.scratch import Scratch
from sandproof.harness.timing import Timing
from sandproof.receipt.model import Options, Preflight, TaskRecord

# Streams and exits wake a wait at once. Files are looked at ever less often, so that a long wait costs little.
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.003, 0.02


@dataclass
class Bench:
    adapter: Adapter  # the sandbox under test, also in the control
    is_control: bool
    guard: system.Guard
    scratch: Scratch
    preflight: Preflight
    options: Options
    seed: int
    replay_input: Any = None
    promise: str = ""  # that of the scenario

    launches: int = 0
    tasks: list[TaskRecord] = field(default_factory=list)
    killed: list[str] = field(default_factory=list)
    attachments: dict[str, bytes] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    failing_input: Any = None
    last_look_at: float = 0  # when a wait last ran out, so that an observer which paces itself must look again
    # Called on every turn of a wait, so that each live task is followed whichever one is waited for.
    observers: list[Callable[[], None]] = field(default_factory=list)

    @property
    def timing(self) -> Timing:
        return Timing(self.preflight.launch_seconds, self.options.slow, self.is_control)

    @property
    def pool_size(self) -> int:
        return max(self.adapter.pool_size, self.preflight.workers_named)

    def wait_for(self, condition: Callable[[], object], seconds: float | None = None) -> bool:
        """Follow every task until the condition is true. False if the time ran out first."""
        deadline = time.monotonic() + (self.timing.patience if seconds is None else seconds)
        pause = 0.0
        while True:
            # The clock is read before the look, so a harness that was held up still gets a last one.
            if is_last_look := time.monotonic() > deadline:
                self.last_look_at = time.monotonic()
            self.guard.pump(pause)
            for observe in self.observers:
                observe()
            if condition():
                return True
            if is_last_look:
                return False
            pause = min(max(1.1 * pause, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
