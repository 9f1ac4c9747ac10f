"""Count the workers of a pool whose results name them. There may be more than the adapter's `pool_size`."""

import contextlib

from sandproof.adapter.model import MAX_POOL_SIZE
from sandproof.harness.checks import Stop
from sandproof.harness.context import RunContext
from sandproof.harness.preflight.tasks import NOOP, NOOPS, sandbox_for
from sandproof.receipt.model import Preflight

# So many tasks in a row on workers that were already named end the count.
_REPEATS = 4


def measure(context: RunContext, found: Preflight) -> None:
    """If the names never come round again, each task has a new worker, and the count is 1."""
    names: set[object] = set()
    repeats = 0
    with contextlib.suppress(Stop), sandbox_for(context, found) as sandbox:
        while repeats < _REPEATS and len(names) <= MAX_POOL_SIZE:
            claimed = sandbox.run(NOOPS.get(context.adapter.takes, NOOP)).claimed
            name = claimed.worker if claimed else None
            repeats = repeats + 1 if name is None or name in names else 0
            names |= {name} - {None}
    found.workers_named = len(names) if 0 < len(names) <= MAX_POOL_SIZE else 1
    found.confirmed.append("pool_size")
