"""The program that tries a list of acts, and the acts that end such a list."""

from sandproof.testing.attempts import Act

HOLD = Act("hold", "confinement_probes.hold", {})
SIGKILL = 9  # Windows has no name for it


def end(exit_code: int = 0, stderr: str = "") -> Act:
    """A negative code is a signal."""
    return Act("end", "confinement_probes.end", {"exit_code": exit_code, "stderr": stderr})
