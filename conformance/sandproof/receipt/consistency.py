"""Find where a receipt contradicts itself. Nothing here depends on the suite that is installed."""

import fnmatch
import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator

from sandproof.promises import promise_of
from sandproof.receipt import verdicts
from sandproof.receipt.model import Receipt, ScenarioRecord


def suite_digest(sources: str, scenario_ids: Iterable[str]) -> str:
    return hashlib.sha256("".join(f"{line}\n" for line in (sources, *scenario_ids)).encode()).hexdigest()


def contradictions(receipt: Receipt) -> Iterator[str]:
    yield from _of_listing(receipt)
    yield from _of_scope(receipt)
    for scenario in receipt.scenarios:
        yield from _of_scenario(scenario)
    promises, verdict = verdicts.of_receipt(receipt)
    for name, derived in promises.items():
        if (recorded := receipt.promises.get(name, "missing")) != derived:
            yield f"The promise {name} is recorded as {recorded}, but its scenarios give {derived}."
    if verdict != receipt.verdict:
        yield f"The run is recorded as {receipt.verdict}, but its promises give {verdict}."


def _of_listing(receipt: Receipt) -> Iterator[str]:
    """The receipt lists each scenario of its suite, or of its shard, exactly once."""
    suite = receipt.suite
    if suite.sha256 != suite_digest(suite.sources, suite.scenarios):
        yield "The suite's list of scenarios does not match the suite's digest."
    index, total = receipt.options.shard or (1, 1)
    if index > total:
        yield f"There is no shard {index}/{total}."
    due, listed = Counter(suite.scenarios[index - 1 :: total]), Counter(each.id for each in receipt.scenarios)
    for scenario_id in due - listed:
        yield f"{scenario_id} is missing from the receipt."
    for scenario_id in listed - due:
        yield f"{scenario_id} is listed " + ("more than once." if scenario_id in due else "but is not of this run.")


def _of_scope(receipt: Receipt) -> Iterator[str]:
    """What the adapter and the options asked for was required, and was run."""
    options = receipt.options
    narrowed = bool(options.promises or options.scenarios)
    if (narrowed or receipt.interrupted or receipt.deselected) and not receipt.partial:
        yield "The run was narrowed or interrupted, but is not marked partial."
    declared = {"works", *receipt.sandbox.promises}
    for profile in options.profiles:
        if profile not in receipt.suite.profiles:
            yield f"The receipt does not say what its profile {profile} requires."
        declared.update(receipt.suite.profiles.get(profile, []))

    performed = {each.promise for each in receipt.scenarios if each.verdict != "not-promised"}
    due = performed & declared if options.survey else performed
    if not receipt.deselected:
        due |= set(options.promises) & declared if narrowed else declared
        chosen = _chosen(receipt, declared) if narrowed else None
        required = set(receipt.required)
        for each in receipt.scenarios:
            is_due = each.promise in required if chosen is None else each.id in chosen
            if is_due and each.verdict == "not-promised":
                yield f"{each.id} was to be run, but is recorded as not-promised."
    for promise in sorted(due.difference(receipt.required)):
        yield f"The adapter or the options require {promise}, but it is missing from `required`."


def _chosen(receipt: Receipt, declared: set[str]) -> set[str]:
    """The scenarios that --promise and --scenario certainly asked for."""
    known, options = receipt.suite.scenarios, receipt.options
    chosen = {each for each in known if promise_of(each) in options.promises}
    for pattern in options.scenarios:
        matches = set(fnmatch.filter(known, pattern))
        chosen |= {each for each in matches if promise_of(each) in declared} or matches
    return chosen


def _of_scenario(scenario: ScenarioRecord) -> Iterator[str]:
    if scenario.promise != promise_of(scenario.id):
        yield f"{scenario.id} is recorded under the promise {scenario.promise}."
    if scenario.verdict == "not-promised":
        if scenario.checks or scenario.control or scenario.tasks or scenario.launches:
            yield f"{scenario.id} is recorded as not-promised, but it was run."
        return
    try:
        derived = verdicts.of_scenario(scenario.checks, scenario.control)
    except (TypeError, RecursionError):
        yield f"{scenario.id} has a check whose values cannot be compared."
        return
    if derived.verdict != scenario.verdict:
        found = f"{derived.verdict}: {derived.reason}"
        yield f"{scenario.id} is recorded as {scenario.verdict}, but its checks give {found}"
    elif derived.cause != scenario.cause:
        yield f"{scenario.id} is recorded with the cause {scenario.cause}, but its checks give {derived.cause}."
