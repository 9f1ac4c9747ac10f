"""The program that tries a list of acts, and the acts that end such a list."""

from sandproof import Program

from ..escape.acts import Act

strayer = Program(
    "../escape/programs/actor.py",
    *(f"../escape/programs/{name}.py" for name in ("dialling", "meddling", "native", "seeking")),
    "programs/straying.py",
)
HOLD = Act("hold", "straying.hold", {})
SIGKILL = 9  # Windows has no name for it


def end(exit_code: int = 0, stderr: str = "") -> Act:
    """A negative code is a signal."""
    return Act("end", "straying.end", {"exit_code": exit_code, "stderr": stderr})
