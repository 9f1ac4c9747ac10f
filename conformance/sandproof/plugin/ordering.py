"""The order in which parallel workers take scenarios, so that none of them stands idle."""

from collections.abc import Sequence

import pytest

from sandproof import catalogue

# Heavy scenarios take turns, so they must all have begun before the others run out.
_HEAVY_SHARE_OF_RUN = 0.8


def overlapped(items: Sequence[pytest.Item]) -> list[pytest.Item]:
    """Heavy scenarios are spread among the rest. The catalogue ends with the longest, so its end comes first."""
    scenarios = {item: found for item in items if (found := catalogue.declared_by(getattr(item, "function", None)))}
    backwards = sorted(scenarios, key=lambda item: catalogue.position(scenarios[item].id), reverse=True)
    places: dict[pytest.Item, float] = {}
    for heavy, share in ((True, _HEAVY_SHARE_OF_RUN), ("cpu", _HEAVY_SHARE_OF_RUN), (False, 1)):
        lane = [item for item in backwards if scenarios[item].heavy == heavy]
        places |= {item: share * index / len(lane) for index, item in enumerate(lane)}
    # A user's plain tests keep their own order, and come first.
    return sorted(items, key=lambda item: places.get(item, -1))
