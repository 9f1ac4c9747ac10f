"""The program that tries a list of acts, and the acts that end such a list."""

from sandproof import Attempt, Operation
from sandproof.testing.programs import confinement_probe

HOLD = Attempt("hold", Operation("hold", confinement_probe), {})
SIGKILL = 9  # Windows has no name for it


def end(exit_code: int = 0, stderr: str = "") -> Attempt:
    """A negative code is a signal."""
    return Attempt("end", Operation("end", confinement_probe), {"exit_code": exit_code, "stderr": stderr})
