"""What a scenario may ask of a sandbox beside its own promise."""

from sandproof import Limits, Sandbox
from sandproof.harness.generous_limits import limits_for
from sandproof.promises import LIMITS


def is_promised(sandbox: Sandbox, promise: str) -> bool:
    return bool(sandbox.context.promised([promise]))


def generous_limits(sandbox: Sandbox) -> Limits:
    """Each limit that is promised, set where no quiet task would meet it."""
    return sandbox.fitted(limits_for(sandbox.context.promised(LIMITS)))
