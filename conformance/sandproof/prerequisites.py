"""What the host needs for the reference and for each kind of task, and what goes uncalibrated without it."""

from collections.abc import Iterable, Sequence

from sandproof import system
from sandproof.adapter import builtin
from sandproof.adapter.model import AdapterFile, Takes
from sandproof.catalogue import Scenario
from sandproof.harness.delivery import cxx
from sandproof.harness.script import INSTALL_NODE, find_node
from sandproof.inputs import read_toml
from sandproof.system.interface import Finding


def findings() -> dict[Takes, Finding]:
    node = find_node()
    detail = node or "node is not on PATH; only script runtimes and their fixtures need it"
    compiler = cxx.find_compiler()
    where = compiler or "g++ is not on PATH; only judges, roots with no Python and their fixtures need it"
    return {
        "javascript": Finding("Node.js", bool(node), detail, INSTALL_NODE),
        "c++": Finding("g++", bool(compiler), where, cxx.INSTALL_COMPILER),
    }


def kind_of_program(adapter: AdapterFile) -> Takes:
    return "c++" if cxx.are_used_by(adapter) else adapter.takes


def lacks(kinds: Iterable[Takes]) -> list[Finding]:
    return [finding for kind, finding in findings().items() if kind in kinds and not finding.ok]


def can_perform(scenario: Scenario) -> bool:
    return len(lacks(scenario.takes)) < len(scenario.takes)


def can_load(fixture: str) -> bool:
    """Whether the host has what a sound or a faulty fixture runs on."""
    return not _lacks_of(fixture)


def _lacks_of(fixture: str) -> list[Finding]:
    sound = builtin.sound()
    path = sound.get(fixture) or builtin.faulty()[fixture].path
    if path.suffix != ".toml":
        path = sound[builtin.FaultyFixture(path).base]
    own = lacks([kind_of_program(read_toml(path, AdapterFile))])
    return own or (_reference_lacks() if path == sound["reference"] else [])


def _reference_lacks() -> list[Finding]:
    """What its adapter cannot name in `needs`. A program that is missing there is an error when it is loaded."""
    needs_programs = read_toml(builtin.sound()["reference"], AdapterFile).needs
    return [] if needs_programs else [finding for finding in system.reference_findings() if not finding.ok]


def untested(scenarios: Iterable[Scenario], only: Sequence[str]) -> list[str]:
    """A sentence for each faulty fixture that these scenarios name, and cannot be performed on."""
    scenarios, faulty = list(scenarios), builtin.faulty()
    left_out = {name: lacks(each.takes)[0] for each in scenarios if not can_perform(each) for name in each.catches}
    if lacks(findings()) or _reference_lacks():
        named = {name for each in scenarios for name in each.catches if name in faulty}
        left_out |= {name: found[0] for name in (*named, "reference") if (found := _lacks_of(name))}
    return [
        f"{name} needs {lack.topic}. Fix: {lack.fix}"
        for name, lack in sorted(left_out.items())
        if (not only or name in only) and name in (*faulty, "reference")
    ]
