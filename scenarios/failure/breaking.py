"""What every scenario that breaks a sandbox must show before it may pass."""

from collections.abc import Sequence

from sandproof import Check, Sandbox
from sandproof.harness.faults import Fault

from ..baseline.plain import greeter


def require_a_refusal(sandbox: Sandbox, check: Check, refused_under: Sequence[Fault]) -> None:
    """A fault that changed nothing is no evidence, nor is one whose mere injection stops tasks."""
    check.require(
        "a fault led to a refusal",
        any(
            not fault.sham or sandbox.run(greeter, fault=fault.sham, may_refuse=True).started for fault in refused_under
        ),
        "No fault stopped a task from starting, so the sandbox was never seen broken.",
        fix="name the programs that build the boundary in the adapter's `needs`.",
    )
