"""The folders that a sandbox gives a task for itself. Any other may be a user's real one, and is left alone."""

import contextlib
import os
from pathlib import Path
from typing import Any

from sandproof import Sandbox
from sandproof.testing.programs import state_probe


def private_folders(sandbox: Sandbox, **options: Any) -> dict[str, Path]:
    """Those that a task can write, and that are not the host's at that path, or are in the session.

    Each is under the name that a later task knows it by: `$HOME` and `$TMPDIR` may be new paths every time.
    """
    if sandbox.is_control:
        return {}
    found = sandbox.run(state_probe, role="scout", **options).reported("writable")
    variables = {path: f"${name}" for name, path in found["variables"].items()}
    return {
        variables.get(path, path): Path(path)
        for path, identity in found["folders"].items()
        if os.path.isabs(path) and (identity != _identity(path) or Path(path).is_relative_to(sandbox.session))
    }


def _identity(path: str) -> list[int]:
    with contextlib.suppress(OSError):
        status = os.stat(path)
        return [status.st_dev, status.st_ino]
    return []
