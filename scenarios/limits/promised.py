"""What a scenario may ask of a sandbox beside its own promise."""

from sandproof import Limits, Sandbox, selection
from sandproof.harness import ample


def promised(sandbox: Sandbox) -> set[str]:
    return selection.promised(sandbox.adapter, sandbox.bench.options)


def is_promised(sandbox: Sandbox, promise: str) -> bool:
    return promise in promised(sandbox)


def ample_limits(sandbox: Sandbox) -> Limits:
    """Each limit that is promised, set where no quiet task would meet it."""
    return sandbox.fitted(ample.limits_for(promised(sandbox)))
