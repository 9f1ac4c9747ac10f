"""Where the scenarios and fixtures are: inside the package in a wheel, at the top of a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE if (PACKAGE / "scenarios").is_dir() else PACKAGE.parents[1]
SCENARIOS = ROOT / "scenarios"
PROGRAMS = SCENARIOS / "programs"
FIXTURES = ROOT / "fixtures"
RUNTIME = PACKAGE / "runtime"


def holds(path: Path) -> bool:
    """Whether a scenario's or a program's file is one of sandproof's own."""
    return any(map(path.resolve().is_relative_to, (PACKAGE, SCENARIOS)))
