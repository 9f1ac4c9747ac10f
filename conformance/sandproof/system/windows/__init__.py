"""The Windows side of the seam."""

from typing import TYPE_CHECKING

from sandproof.system.lazy import submodules_of

if TYPE_CHECKING:
    from sandproof.system.windows import objects, pipes, surroundings

    __all__ = ["objects", "pipes", "surroundings"]
else:
    __getattr__ = submodules_of(__name__)
