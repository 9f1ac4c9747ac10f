"""Limits that no quiet task comes near. They make a sandbox build what it needs to enforce them."""

from collections.abc import Collection

from sandproof.harness.fixed_limits import FIELDS
from sandproof.harness.timing import MAX_LIFETIME_SECONDS
from sandproof.protocol import Limits

_MIB = 1024**2
_BY_PROMISE = {
    "wall": MAX_LIFETIME_SECONDS,
    "cpu": MAX_LIFETIME_SECONDS,
    "memory": 256 * _MIB,
    "processes": 64,
    "disk": 64 * _MIB,
    "output": _MIB,
}


def limits_for(promises: Collection[str]) -> Limits:
    return Limits(**{FIELDS[name]: amount for name, amount in _BY_PROMISE.items() if name in promises})
