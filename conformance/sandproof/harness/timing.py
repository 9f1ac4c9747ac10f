"""Every wait, in seconds. Each scales with the sandbox's measured launch time and with --slow."""

from dataclasses import dataclass

MAX_LIFETIME_SECONDS = 60


@dataclass(frozen=True)
class Timing:
    launch: float
    slow: float
    # With no sandbox there is nothing to wait for, so a control need not sit out a grace or a bound.
    is_control: bool = False

    @property
    def patience(self) -> float:
        """How long a step that should be quick may take, before the scenario is inconclusive."""
        return (15 + 20 * self.launch) * self.slow

    @property
    def bound(self) -> float:
        """How soon a result must follow the task's end. It allows for a sandbox that drains streams a while."""
        return 0.2 if self.is_control else (5 + 10 * self.launch) * self.slow

    @property
    def grace(self) -> float:
        """How long descendants may take to die after the launcher has returned."""
        return 0.02 if self.is_control else (0.5 + 2 * self.launch) * self.slow

    @property
    def lifetime(self) -> float:
        """When every process of a program ends by itself."""
        return min(MAX_LIFETIME_SECONDS, 2 * self.patience)

    def for_answers(self, round_trip: float, trips: int, elapsed: float) -> float:
        """How long a challenge stands, in a task of this age. Silence after its processes expire would show nothing."""
        if self.is_control:
            return self.patience
        before_expiry = self.lifetime - elapsed - 2 * self.grace
        return max(self.grace, 3 * round_trip, min(trips * round_trip, before_expiry))

    @property
    def outer_deadline(self) -> float:
        return 12 * self.patience
