"""Read how a launcher says that its task ended."""

import os
import re
from pathlib import Path

import msgspec

from sandproof import system
from sandproof.adapter.model import Unavailable
from sandproof.protocol import MAX_RESULT_BYTES, Result


class UnreadableResult(Exception):
    pass


def written(path: Path) -> Result | None:
    if not os.path.lexists(path):
        return None
    try:
        content = system.read_untrusted(path, MAX_RESULT_BYTES + 1)
        if len(content) > MAX_RESULT_BYTES:
            raise UnreadableResult(f"it is over the limit of {MAX_RESULT_BYTES // 1024**2} MiB")
        return msgspec.json.decode(content.decode("utf-8-sig"), type=Result)
    except OSError as error:
        raise UnreadableResult(error.strerror) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise UnreadableResult(str(error)[:200]) from None


def from_exit_status(status: int, stderr: bytes, own_failure: Unavailable | None) -> Result:
    if status != 0 and own_failure and _looks_like(own_failure, status, stderr):
        return Result("unavailable")
    return Result("signalled") if status < 0 else Result("exited", exit_code=status)


def _looks_like(own_failure: Unavailable, status: int, stderr: bytes) -> bool:
    statuses = own_failure.exit_status
    if statuses is not None and status not in (statuses if isinstance(statuses, list) else [statuses]):
        return False
    return bool(re.search(own_failure.stderr or "", stderr.decode(errors="replace"), re.MULTILINE))


def describe(result: Result) -> str:
    """Completes "the task ..."."""
    return {
        "exited": f"exited {result.exit_code}",
        "signalled": "was ended by a signal",
        "timeout": "timed out",
        "cancelled": "was cancelled",
        "limit": f"hit its {result.limit or 'resource'} limit",
        "unavailable": "was refused",
        "queued": "was queued",
    }[result.ending]
