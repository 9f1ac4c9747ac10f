"""The Windows side of the seam."""

from typing import TYPE_CHECKING

from sandproof.system.lazy import submodules_of

if TYPE_CHECKING:
    from sandproof.system.windows import faults, files, guard, host, objects, pipes, processes, traces, usage  # noqa: F401
else:
    __getattr__ = submodules_of(__name__)
