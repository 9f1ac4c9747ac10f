"""Hold the scenarios to the fixtures: each must pass on the sound ones, and fail on the faulty ones it names."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field

from sandproof import catalogue, prerequisites, selection, system
from sandproof.adapter import builtin, loading
from sandproof.errors import UsageError, unknown
from sandproof.harness.delivery import cxx
from sandproof.plugin.plan import Target
from sandproof.receipt.model import Options, ScenarioRecord


@dataclass
class Findings:
    caught: dict[str, list[str]] = field(default_factory=dict)  # fixture to the scenarios that failed on it
    problems: list[tuple[str, str]] = field(default_factory=list)  # a heading, and a sentence
    untested: list[str] = field(default_factory=list)  # what this host kept from being calibrated
    sound_passes: int = 0


def asked_for(options: Options) -> list[catalogue.Scenario]:
    scenarios = catalogue.load()
    surveyed = Options(promises=options.promises, scenarios=options.scenarios, survey=True)
    selected = selection.select(loading.load("reference"), surveyed, list(scenarios))
    return [scenarios[each] for each in selected.performed if scenarios[each].platform in (None, system.PLATFORM)]


def targets(options: Options, fixtures: Sequence[str], *, full: bool, static: bool = False) -> list[Target]:
    """The sound fixtures with all that they promise, and each faulty one with the scenarios that name it.

    Ports and copied workspaces are slower, so without `full` such a sound fixture gets only the scenarios that name a
    faulty one like it.
    With `static`, the ports stand in for every Python program.
    """
    faulty = builtin.faulty()
    for name in fixtures:
        if name not in faulty:
            raise UsageError(unknown("faulty fixture", name, faulty))
    chosen = list(filter(prerequisites.can_perform, asked_for(options)))
    if fixtures and not full:
        chosen = [each for each in chosen if set(each.catches) & set(fixtures)]

    found = []
    for name in (*builtin.sound(), *(fixtures or faulty)):
        is_sound = name not in faulty
        ids = [each.id for each in chosen if name in each.catches]
        if (ids or is_sound or full) and prerequisites.can_load(name):
            adapter = loading.load(name if is_sound else builtin.FAULTY_PREFIX + name)
            if is_sound or full:
                promised = {"works", *adapter.promises}
                takeable = [each for each in chosen if adapter.takes in each.takes]
                ids = [each.id for each in takeable if each.promise in promised or each.id in ids]
            if is_sound and not full and (cxx.are_used_by(adapter) or adapter.workspace == "copied"):
                ids = [each.id for each in chosen if any(_is_based_on(faulty.get(flaw), name) for flaw in each.catches)]
            if static and adapter.takes == "argv" and not adapter.python:
                adapter.programs = "static"
            if ids:
                own = Options(scenarios=ids, survey=True, slow=options.slow, examples=options.examples)
                found.append(Target(adapter, own))
    return found


def _is_based_on(fixture: builtin.FaultyFixture | None, sound: str) -> bool:
    return fixture is not None and fixture.path.suffix != ".toml" and fixture.base == sound


def judge(targets: Sequence[Target], records: Mapping[tuple[int, str], ScenarioRecord], *, whole: bool) -> Findings:
    """With `whole`, every scenario and every fixture must have had its turn."""
    findings, faulty = Findings(), builtin.faulty()
    passed: set[str] = set()
    for index, target in enumerate(targets):
        name = (target.adapter.source or "").removeprefix(builtin.FAULTY_PREFIX)
        own = [records[index, each] for each in target.options.scenarios]
        for record in own:
            if name in faulty:
                _judge_on_faulty(findings, name, faulty[name].breaks, record)
            else:
                _judge_on_sound(findings, name, record)
        if name not in faulty:
            passed.update(record.id for record in own if record.verdict == "pass" or _is_out_of_reach(record))
            findings.sound_passes += sum(record.verdict == "pass" for record in own)
    _find_gaps(findings, {scenario_id for _, scenario_id in records}, passed, faulty if whole else ())
    return findings


def _is_out_of_reach(record: ScenarioRecord) -> bool:
    return record.cause in ("host", "platform")


def _judge_on_sound(findings: Findings, name: str, record: ScenarioRecord) -> None:
    told = f"{record.id} is {record.verdict} on {name}: {record.reason}"
    if record.verdict == "inconclusive" and _is_out_of_reach(record):
        findings.untested.append(f"{told} Fix: {record.fix}")
    elif record.verdict not in ("pass", "not-applicable"):
        findings.problems.append(("FALSE ALARM", told))


def _judge_on_faulty(findings: Findings, name: str, breaks: set[str], record: ScenarioRecord) -> None:
    told = f"{record.id} is {record.verdict} on {name}: {record.reason}"
    if record.verdict == "fail" and record.promise in breaks:
        findings.caught.setdefault(name, []).append(record.id)
    elif record.verdict == "fail":
        findings.problems.append(("UNRELATED", told))
    elif record.verdict == "error":
        findings.problems.append(("ERROR", told))
    elif name in catalogue.load()[record.id].catches:
        if not _is_out_of_reach(record):
            findings.problems.append(("MISSED", told))
        elif record.verdict == "inconclusive":
            findings.untested.append(told)


def _must_pass_here(scenario: catalogue.Scenario, fixtures: Set[str]) -> bool:
    """One whose faulty fixtures are all another platform's is calibrated there."""
    is_calibrated_here = scenario.platform in (None, system.PLATFORM) and not fixtures.isdisjoint(scenario.catches)
    return is_calibrated_here and prerequisites.can_perform(scenario) and prerequisites.can_load("reference")


def _find_gaps(findings: Findings, performed: set[str], passed: set[str], fixtures: Iterable[str]) -> None:
    scenarios, known, here = catalogue.load().values(), builtin.every_flaw(), builtin.faulty().keys()
    fixtures = list(fixtures)
    for scenario in scenarios:
        if scenario.id not in performed and not fixtures:
            continue
        if not scenario.catches:
            findings.problems.append(("UNCALIBRATED", f"{scenario.id} names no faulty fixture."))
        if scenario.id not in passed and _must_pass_here(scenario, here):
            findings.problems.append(("UNCALIBRATED", f"{scenario.id} passed on no sound fixture."))
        for name in set(scenario.catches) - known:
            findings.problems.append(("UNCALIBRATED", f"{scenario.id}: {unknown('faulty fixture', name, known)}"))
    for name in sorted(set(fixtures) - {name for scenario in scenarios for name in scenario.catches}):
        findings.problems.append(("UNCALIBRATED", f"No scenario names the fixture {name}."))
