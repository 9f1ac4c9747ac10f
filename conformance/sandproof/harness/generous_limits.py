"""Limits that no quiet task comes near. They make a sandbox build what it needs to enforce them."""

from collections.abc import Collection

from sandproof.promises import LIMITS
from sandproof.protocol import Limits


def limits_for(promises: Collection[str]) -> Limits:
    return Limits(**{limit.field: limit.generous for name, limit in LIMITS.items() if name in promises})
