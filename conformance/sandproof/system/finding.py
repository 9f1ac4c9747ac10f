"""Something that a host has or lacks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    topic: str
    ok: bool
    detail: str
    fix: str = ""
