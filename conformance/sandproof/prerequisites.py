"""What the host needs for the kinds of task other than `argv`, and what goes uncalibrated without it."""

from collections.abc import Iterable, Sequence

from sandproof.adapter import builtin
from sandproof.adapter.model import AdapterFile, Takes
from sandproof.catalogue import Scenario
from sandproof.harness.script import INSTALL_NODE, find_node
from sandproof.inputs import read_toml
from sandproof.system.finding import Finding


def findings() -> dict[Takes, Finding]:
    node = find_node()
    detail = node or "node is not on PATH; only script runtimes and their fixtures need it"
    return {"javascript": Finding("Node.js", bool(node), detail, INSTALL_NODE)}


def lacks(kinds: Iterable[Takes]) -> list[Finding]:
    return [finding for kind, finding in findings().items() if kind in kinds and not finding.ok]


def can_perform(scenario: Scenario) -> bool:
    return len(lacks(scenario.takes)) < len(scenario.takes)


def can_load(fixture: str) -> bool:
    """Whether the host has what a sound or a faulty fixture runs on."""
    sound = builtin.sound()
    path = sound.get(fixture) or builtin.faulty()[fixture].path
    if path.suffix != ".toml":
        path = sound[builtin.SOUND_BY_SUFFIX[path.suffix]]
    return not lacks([read_toml(path, AdapterFile).takes])


def untested(scenarios: Iterable[Scenario], only: Sequence[str]) -> list[str]:
    """A sentence for each faulty fixture that these scenarios name, and cannot be performed on."""
    left_out = {name: lacks(each.takes)[0] for each in scenarios if not can_perform(each) for name in each.catches}
    return [
        f"{name} needs {lack.topic}. Fix: {lack.fix}"
        for name, lack in sorted(left_out.items())
        if not only or name in only
    ]
