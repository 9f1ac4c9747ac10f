"""Decide which scenarios a run performs, and which promises decide its verdict."""

import fnmatch
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sandproof import promises
from sandproof.adapter.model import Adapter
from sandproof.errors import UsageError, unknown
from sandproof.promises import promise_of
from sandproof.receipt.model import Options


@dataclass(frozen=True)
class Selection:
    required: list[str]
    listed: list[str]  # the ids on the receipt: all of them, or this shard's
    performed: list[str]
    narrowed: bool


def select(adapter: Adapter, options: Options, known: Sequence[str]) -> Selection:
    required = _declared(adapter, options)
    chosen = set(known)
    if options.promises or options.scenarios:
        named = set(promises.in_order(options.promises))
        chosen = {each for each in known if promise_of(each) in named}
        for pattern in options.scenarios:
            chosen |= _matching(pattern, known, promises.PROMISES if options.survey else required)
        asked = named | set(map(promise_of, chosen))
        # Asking for a promise that was not made requires it, unless the run is a survey.
        required = asked & required if options.survey else asked
    listed = list(known)
    if options.shard:
        index, total = options.shard
        listed = listed[index - 1 :: total]
    performed = [each for each in listed if each in chosen and (options.survey or promise_of(each) in required)]
    return Selection(promises.in_order(required), listed, performed, bool(options.promises or options.scenarios))


def promised(adapter: Adapter, options: Options) -> set[str]:
    """All that a scenario may ask of the sandbox, whichever of it this run requires."""
    return _declared(adapter, options).union(options.promises, options.earlier_promises)


def _declared(adapter: Adapter, options: Options) -> set[str]:
    by_profile = (
        promises.of_profile(name, takes=adapter.takes, copied=adapter.workspace == "copied")
        for name in options.profiles
    )
    return {"works", *adapter.promises}.union(*by_profile)


def _matching(pattern: str, known: Sequence[str], preferred: Collection[str]) -> set[str]:
    """A pattern that reaches required promises keeps to them, so that a wide one adds no requirement."""
    if not (matches := set(fnmatch.filter(known, pattern))):
        raise UsageError(unknown("scenario", pattern, known))
    return {each for each in matches if promise_of(each) in preferred} or matches


def parse_shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard takes I/N with I from 1 to N, such as 2/3, not '{text}'")
    return int(match[1]), int(match[2])


def matchable(patterns: Sequence[str], known: Sequence[str]) -> list[str]:
    return [pattern for pattern in patterns if fnmatch.filter(known, pattern)]
