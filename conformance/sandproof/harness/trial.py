"""Run a scenario's body against the sandbox, then again with no sandbox as its control."""

import contextlib
import dataclasses
import time
import traceback
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from sandproof import system
from sandproof.catalogue import Scenario
from sandproof.errors import HostError
from sandproof.harness.bench import Bench
from sandproof.harness.checks import Check, Stop
from sandproof.harness.sandbox import Sandbox
from sandproof.receipt import verdicts
from sandproof.receipt.model import CheckRecord, Preflight, ScenarioRecord
from sandproof.text import count, inert


class Outcome(msgspec.Struct):
    """What travels from a worker to the controller on a test report."""

    target: int
    record: ScenarioRecord
    preflight: Preflight
    attachments: dict[str, bytes]


def run(scenario: Scenario, new_bench: Callable[[bool], Bench], fixtures: Mapping[str, Any], target: int) -> Outcome:
    bench, control_bench = new_bench(False), new_bench(True)

    def body(sandbox: Sandbox, check: Check) -> None:
        _refuse_if_out_of_reach(scenario, sandbox, check)
        scenario.body(sandbox=sandbox, check=check, **fixtures)

    with bench.scratch.lock("heavy") if scenario.heavy else contextlib.nullcontext():
        started = time.monotonic()
        checks = perform(bench, body)
        control = perform(control_bench, body) if any(check.control for check in checks) else []
        seconds = time.monotonic() - started

    judgement = verdicts.of_scenario(checks, control)
    if judgement.verdict == "fail":
        swept = f" The guard then had to kill {count(len(bench.killed), 'process')}." if bench.killed else ""
        evidence = (judgement.evidence + swept).strip()
        judgement = dataclasses.replace(judgement, evidence=evidence, fix=judgement.fix or scenario.fix)
    record = ScenarioRecord(
        id=scenario.id,
        promise=scenario.promise,
        **dataclasses.asdict(judgement),
        seconds=round(seconds, 3),
        launches=bench.launches + control_bench.launches,
        attempt=scenario.attempt,
        checks=checks,
        control=control,
        tasks=bench.tasks + control_bench.tasks,
        killed=list(map(inert, bench.killed)),
        input=bench.failing_input,
        notes=bench.notes,
    )
    named = {stream.file for task in record.tasks for stream in (task.stdout, task.stderr)}
    attachments = bench.attachments | control_bench.attachments
    return Outcome(target, record, bench.preflight, {name: attachments[name] for name in attachments if name in named})


def perform(bench: Bench, body: Callable[[Sandbox, Check], object]) -> list[CheckRecord]:
    """Run a body once in a fresh workspace. However it ends, the checks say how."""
    check = Check(is_control=bench.is_control)
    with contextlib.suppress(Stop):
        try:
            with Sandbox(bench, check) as sandbox, bench.guard.deadline(bench.timing.outer_deadline):
                body(sandbox, check)
        except HostError as error:
            check.stop("the host can stage the scenario", "inconclusive", str(error), cause="host", fix=error.fix)
        except system.Overdue as error:
            check.stop("the scenario ended in time", "inconclusive", str(error), cause="adapter", fix="pass --slow.")
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            why = f"The scenario raised {type(error).__name__}: {error} ({place.filename}, line {place.lineno})."
            # A control goes on past a missed premise, so that what follows from it is no error of the harness.
            if not (bench.is_control and any(_is_missed_premise(each) for each in check.records)):
                check.stop("the scenario ran to its end", "error", why)
    return check.records


def _is_missed_premise(check: CheckRecord) -> bool:
    return check.otherwise == "inconclusive" and not verdicts.holds(check)


def _refuse_if_out_of_reach(scenario: Scenario, sandbox: Sandbox, check: Check) -> None:
    if scenario.platform not in (None, system.PLATFORM):
        why = f"This route exists only on {scenario.platform}."
        check.stop("the platform has this route", "not-applicable", why, cause="platform")
    if sandbox.adapter.takes not in scenario.takes:
        why = f"The sandbox takes {sandbox.adapter.takes}, and this scenario does not."
        check.stop("the sandbox takes this kind of task", "not-applicable", why, cause="platform")
    for feature in filter(sandbox.lacks, scenario.uses):
        why = f"The adapter declares that the sandbox lacks {feature}."
        check.stop(f"the sandbox has {feature}", "not-applicable", why, cause="adapter")
    if not sandbox.bench.preflight.returned:
        why = "The launcher did not return from a task that does nothing, so no scenario was tried."
        fix = "make the launcher return when its task ends; on a slow machine, pass --slow."
        check.stop("the launcher returns", "inconclusive", why, cause="adapter", fix=fix)
