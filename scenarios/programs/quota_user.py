"""Use a share of each resource, keep it, and end as asked. A refusal is exit 1."""

from __future__ import annotations

import os

import exit_modes
import inside


def main(shares: dict[str, float], ending: str) -> None:
    try:
        # Processes first, so that they share none of the memory.
        for resource in sorted(shares, key=lambda resource: resource != "processes"):
            exit_modes.use(resource, shares[resource])
    except (OSError, MemoryError):
        os._exit(1)
    inside.reached()
    exit_modes.perform(ending)
