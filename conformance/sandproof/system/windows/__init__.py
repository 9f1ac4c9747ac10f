"""The Windows side of the seam."""

from typing import TYPE_CHECKING

from sandproof.system.lazy import submodules_of

if TYPE_CHECKING:
    from sandproof.system.windows import faults, objects, pipes, traces, usage

    __all__ = ["faults", "objects", "pipes", "traces", "usage"]
else:
    __getattr__ = submodules_of(__name__)
