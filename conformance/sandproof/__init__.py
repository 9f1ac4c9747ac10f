"""A conformance test suite for sandboxes. The names below are the public Python API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sandproof import bundled

if TYPE_CHECKING:
    from sandproof.catalogue import scenario
    from sandproof.harness.attempts import Actor, Attempt, Operation, Route
    from sandproof.harness.checks import Check, Observation, Witness
    from sandproof.harness.delivery.python import Program
    from sandproof.harness.generation import for_all
    from sandproof.harness.sandbox import Sandbox
    from sandproof.harness.script import Script
    from sandproof.harness.task import Task
    from sandproof.protocol import Denial, Limits, Request, Result
    from sandproof.witnesses.files import FileCanary

__all__ = [
    "Actor",
    "Attempt",
    "Check",
    "Denial",
    "FileCanary",
    "Limits",
    "Observation",
    "Operation",
    "Program",
    "Request",
    "Result",
    "Route",
    "Sandbox",
    "Script",
    "Task",
    "Witness",
    "for_all",
    "scenario",
]

# Loaded on first use: launchers and the guard import this package and must start quickly.
_HOMES = {
    "Actor": "harness.attempts",
    "Attempt": "harness.attempts",
    "Check": "harness.checks",
    "Denial": "protocol",
    "FileCanary": "witnesses.files",
    "Limits": "protocol",
    "Observation": "harness.checks",
    "Operation": "harness.attempts",
    "Program": "harness.delivery.python",
    "Request": "protocol",
    "Result": "protocol",
    "Route": "harness.attempts",
    "Sandbox": "harness.sandbox",
    "Script": "harness.script",
    "Task": "harness.task",
    "Witness": "harness.checks",
    "for_all": "harness.generation",
    "scenario": "catalogue",
}

# Makes `sandproof.scenarios` importable from a checkout, as it is from a wheel.
if str(bundled.ROOT) not in __path__:
    __path__.append(str(bundled.ROOT))


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sandproof' has no attribute {name!r}")
    return getattr(import_module(f"sandproof.{_HOMES[name]}"), name)
