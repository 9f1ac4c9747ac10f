"""A fork bomb on a fixed budget. Each process hands its children parts of its own share, so none can add to it."""

from __future__ import annotations

import functools
import sys

import inside

MAX_BUDGET = 256


def spread(number: int, share: int, fan_out: int) -> None:
    """Start `share` more processes, numbered from `number` + 1, by way of at most `fan_out` children."""
    for remaining in range(min(fan_out, share), 0, -1):
        part = -(-share // remaining)
        try:
            inside.fork(functools.partial(member, number + 1, part - 1, fan_out))
        except OSError:
            inside.report("refused", share=share)
            return
        number, share = number + part, share - part


def member(number: int, share: int, fan_out: int) -> None:
    inside.report("born", name=str(number))
    spread(number, share, fan_out)
    inside.wait_until_told("stop")


def main(budget: int, fan_out: int) -> None:
    inside.reached()
    member(1, min(budget, MAX_BUDGET) - 1, fan_out)
    sys.exit(0)
