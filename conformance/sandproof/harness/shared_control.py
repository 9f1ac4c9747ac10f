"""One control for every sandbox of a run that is described alike, as most fixtures of a calibration are."""

import hashlib

import msgspec

from sandproof.harness.context import RunContext
from sandproof.receipt import store
from sandproof.receipt.model import CheckRecord

# A control never starts the sandbox, so these keys cannot bear on it.
_IDENTITY = {"name", "command", "version", "subject", "source", "folder", "sha256"}


class SharedControl:
    def __init__(self, context: RunContext, scenario_id: str) -> None:
        described = {
            key: value for key, value in msgspec.structs.asdict(context.adapter).items() if key not in _IDENTITY
        }
        digest = hashlib.sha256(msgspec.json.encode([scenario_id, described])).hexdigest()
        self._path = context.scratch.path / f"control-{digest}.json"

    def recall(self) -> list[CheckRecord]:
        """Empty if no worker has kept one yet."""
        return msgspec.json.decode(self._path.read_bytes(), type=list[CheckRecord]) if self._path.exists() else []

    def keep(self, control: list[CheckRecord]) -> None:
        if control and not self._path.exists():
            store.write_atomically(self._path, msgspec.json.encode(control))
