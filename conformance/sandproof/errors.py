"""The errors that users see."""

import difflib
import traceback
from collections.abc import Iterable
from pathlib import Path


class UsageError(Exception):
    """Bad usage or a bad input file: one line on stderr, and exit status 2."""

    status = 2


class HostError(Exception):
    """The host cannot stage what a scenario needs, so the scenario is inconclusive."""

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(problem)
        self.fix = fix


class NoSuchRoute(Exception):
    """A scenario has no program of the kind that this sandbox runs, so it is not applicable."""


def traceback_line(frames: Iterable[object]) -> str:
    """A finding is one line, so that no text in it can pass for another."""
    listed = "; ".join(map(str, frames))
    return listed and f"Its traceback, most recent call last: {listed[-2000:]}."


def traceback_of(error: BaseException) -> str:
    """From the frame below the one that caught it."""
    frames = (each for each in traceback.extract_tb(error.__traceback__)[1:] if "importlib" not in each.filename)
    return traceback_line(f"{Path(each.filename).name}, line {each.lineno}, in {each.name}" for each in frames)


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that a name is unknown, with the nearest known one or else a short list of them."""
    choices = sorted(known)
    by_lower_case = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(name[:200].lower(), by_lower_case, n=1):
        return f"unknown {kind} '{name}'; did you mean '{by_lower_case[nearest[0]]}'?"
    listing = f"; choose from {', '.join(choices)}" if len(choices) <= 40 else ""
    return f"unknown {kind} '{name}'{listing}"
