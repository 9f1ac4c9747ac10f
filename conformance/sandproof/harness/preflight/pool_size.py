"""Count the workers of a pool whose results name them, though its adapter gives no `pool_size`."""

import contextlib

from sandproof.adapter.model import MAX_POOL_SIZE
from sandproof.harness.checks import Check, Stop
from sandproof.harness.context import RunContext
from sandproof.harness.delivery.dispatch import Deliverable
from sandproof.harness.sandbox import Sandbox

# So many tasks in a row on workers that were already named end the count.
_REPEATS = 4


def count_workers(context: RunContext, noop: Deliverable) -> int:
    """1 if the names never come round again, since each task then has a new worker."""
    names: set[object] = set()
    repeats = 0
    with contextlib.suppress(Stop), Sandbox(context, Check(is_control=False)) as sandbox:
        while repeats < _REPEATS and len(names) <= MAX_POOL_SIZE:
            claimed = sandbox.run(noop).claimed
            name = claimed.worker if claimed else None
            repeats = repeats + 1 if name is None or name in names else 0
            names |= {name} - {None}
    return len(names) if 0 < len(names) <= MAX_POOL_SIZE else 1
