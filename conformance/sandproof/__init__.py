"""A conformance test suite for sandboxes. The names below are the public Python API."""

from importlib import import_module
from typing import TYPE_CHECKING

from sandproof import bundled

# Makes `sandproof.scenarios` importable from a checkout, as it is from a wheel.
if str(bundled.ROOT) not in __path__:
    __path__.append(str(bundled.ROOT))

if TYPE_CHECKING:
    from sandproof.catalogue import scenario as scenario
    from sandproof.harness.attempts import Actor as Actor
    from sandproof.harness.attempts import Attempt as Attempt
    from sandproof.harness.attempts import Operation as Operation
    from sandproof.harness.attempts import Route as Route
    from sandproof.harness.checks import Check as Check
    from sandproof.harness.checks import Observation as Observation
    from sandproof.harness.checks import Witness as Witness
    from sandproof.harness.delivery.python import Program as Program
    from sandproof.harness.generation import for_all as for_all
    from sandproof.harness.sandbox import Sandbox as Sandbox
    from sandproof.harness.script import Script as Script
    from sandproof.harness.task import Task as Task
    from sandproof.protocol import Denial as Denial
    from sandproof.protocol import Limits as Limits
    from sandproof.protocol import Request as Request
    from sandproof.protocol import Result as Result
    from sandproof.witnesses.files import FileCanary as FileCanary
else:
    # Loaded on first use: launchers and the guard import this package and must start quickly.
    _EXPORTS = {
        "catalogue": ["scenario"],
        "harness.attempts": ["Actor", "Attempt", "Operation", "Route"],
        "harness.checks": ["Check", "Observation", "Witness"],
        "harness.delivery.python": ["Program"],
        "harness.generation": ["for_all"],
        "harness.sandbox": ["Sandbox"],
        "harness.script": ["Script"],
        "harness.task": ["Task"],
        "protocol": ["Denial", "Limits", "Request", "Result"],
        "witnesses.files": ["FileCanary"],
    }
    __all__ = sorted(name for names in _EXPORTS.values() for name in names)

    def __getattr__(name: str) -> object:
        for home, names in _EXPORTS.items():
            if name in names:
                return getattr(import_module(f"sandproof.{home}"), name)
        raise AttributeError(f"module 'sandproof' has no attribute {name!r}")
