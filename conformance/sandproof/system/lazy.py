"""Let each side of the seam be imported on the other operating system."""

import importlib
import importlib.util
from collections.abc import Callable
from types import ModuleType


def submodules_of(package: str) -> Callable[[str], ModuleType]:
    """A `__getattr__` for a package, which imports each of its modules when that is first named."""

    def load(name: str) -> ModuleType:
        if not importlib.util.find_spec(f"{package}.{name}"):
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return importlib.import_module(f"{package}.{name}")

    return load
