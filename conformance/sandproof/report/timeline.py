"""Lay out a task's moments for drawing: a lane for the launcher, the program, and each descendant."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from sandproof.receipt.model import Moment, TaskRecord

_MAX_LANES = 10
_RETURNED = "launcher returned"
_OWN_LANES = {
    **dict.fromkeys(["launched", "cancelled", "queued", "launcher killed", "worker killed", _RETURNED], "launcher"),
    **dict.fromkeys(["challenge posed", "all descendants seen alive"], "witness"),
}


class Dot(NamedTuple):
    x: float  # percent of the width
    moment: Moment
    late: bool  # a process of the task gave this sign of life after the launcher had returned


class Lane(NamedTuple):
    name: str
    dots: list[Dot]


@dataclass(frozen=True)
class Drawing:
    lanes: list[Lane]
    more_lanes: int
    ticks: list[tuple[float, str]]
    returned: float | None


def draw(task: TaskRecord) -> Drawing:
    moments = sorted(task.timeline, key=lambda moment: moment.seconds)
    span = max(moments[-1].seconds if moments else 0, 0.001)
    lanes: dict[str, list[Dot]] = {"launcher": [], "program": [], "witness": []}
    returned = None
    for moment in moments:
        x = _percent(moment.seconds, span)
        is_answer = moment.event == "answer"
        name = moment.subject if is_answer and moment.subject else _OWN_LANES.get(moment.event, "program")
        lanes.setdefault(name, []).append(Dot(x, moment, is_answer and returned is not None))
        if moment.event == _RETURNED:
            returned = x
    drawn = [Lane(name, dots) for name, dots in lanes.items() if dots]
    if len(drawn) > _MAX_LANES:
        drawn.sort(key=lambda lane: lane.name != "launcher" and not lane.dots[-1].late)
    return Drawing(drawn[:_MAX_LANES], max(0, len(drawn) - _MAX_LANES), _ticks(span), returned)


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.3g} s"


def _percent(seconds: float, span: float) -> float:
    return round(100 * max(seconds, 0) / span, 2)


def _ticks(span: float) -> list[tuple[float, str]]:
    """At most six, at round times."""
    unit = 10.0 ** math.floor(math.log10(span / 5))
    step = max(0.001, next(unit * factor for factor in (1, 2, 5, 10) if span / (unit * factor) < 6))
    return [(_percent(step * n, span), duration(step * n)) for n in range(int(span / step) + 1)]
