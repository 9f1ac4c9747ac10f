"""Decide which scenarios a run performs, and which promises decide its verdict."""

import fnmatch
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sandproof import promises
from sandproof.adapter.model import Adapter
from sandproof.errors import UsageError, unknown
from sandproof.receipt.model import Options


@dataclass(frozen=True)
class Selection:
    required: list[str]
    listed: list[str]  # the ids on the receipt: all of them, or this shard's
    performed: list[str]
    narrowed: bool


def select(adapter: Adapter, options: Options, known: Sequence[str]) -> Selection:
    required = {"works", *adapter.promises}
    for profile in options.profiles:
        required.update(promises.of_profile(profile, takes=adapter.takes))
    chosen = set(known)
    if options.promises or options.scenarios:
        named = set(promises.in_order(options.promises))
        chosen = {each for each in known if _promise(each) in named}
        for pattern in options.scenarios:
            chosen |= _matching(pattern, known, promises.PROMISES if options.survey else required)
        asked = named | set(map(_promise, chosen))
        # Asking for a promise that was not made requires it, unless the run is a survey.
        required = asked & required if options.survey else asked
    listed = list(known)
    if options.shard:
        index, total = options.shard
        listed = listed[index - 1 :: total]
    performed = [each for each in listed if each in chosen and (options.survey or _promise(each) in required)]
    return Selection(promises.in_order(required), listed, performed, bool(options.promises or options.scenarios))


def _promise(scenario_id: str) -> str:
    return scenario_id.partition(".")[0]


def _matching(pattern: str, known: Sequence[str], preferred: Collection[str]) -> set[str]:
    """A pattern that reaches required promises keeps to them, so that a wide one adds no requirement."""
    if not (matches := set(fnmatch.filter(known, pattern))):
        raise UsageError(unknown("scenario", pattern, known))
    return {each for each in matches if _promise(each) in preferred} or matches


def parse_shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard takes I/N with I from 1 to N, such as 2/3, not '{text}'")
    return int(match[1]), int(match[2])


def matchable(patterns: Sequence[str], known: Sequence[str]) -> list[str]:
    return [pattern for pattern in patterns if fnmatch.filter(known, pattern)]
