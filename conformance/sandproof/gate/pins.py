"""Hold one receipt to what a policy pins."""

import datetime
from collections.abc import Iterator

from sandproof.gate.policy import Demands
from sandproof.receipt.model import Receipt

_CLOCK_SKEW = datetime.timedelta(minutes=10)
_DAY = datetime.timedelta(days=1)


def names_a_place(demands: Demands) -> bool:
    return any((demands.sandbox, demands.os, demands.machine, demands.privilege, demands.backend))


def wrong_place(demands: Demands, receipt: Receipt) -> Iterator[str]:
    """Where it ran, and in what."""
    yield from _differs("sandbox", demands.sandbox, receipt.sandbox.name)
    yield from _differs("os", demands.os and demands.os.lower(), receipt.host.get("os"))
    yield from _differs("machine", demands.machine, receipt.host.get("machine"))
    yield from _differs("privilege", demands.privilege, receipt.host.get("privilege"))
    if demands.backend:
        for backend in _backends(receipt):
            yield from _differs("backend", demands.backend, backend)


def wrong_build(demands: Demands, receipt: Receipt) -> Iterator[str]:
    subjects = [demands.subject] if isinstance(demands.subject, str) else demands.subject or []
    for subject in map(_bare, subjects):
        if subject not in receipt.build.values():
            yield f"It is of another build: the policy pins {subject}, and it has {', '.join(receipt.build.values())}."
    yield from _differs("adapter", _bare(demands.adapter_sha256 or ""), receipt.sandbox.adapter_sha256)
    yield from _differs("commit", demands.commit, receipt.ci.get("commit"))


def wrong_conditions(demands: Demands, receipt: Receipt, at: datetime.datetime) -> Iterator[str]:
    suite = receipt.suite
    if demands.suite and demands.suite != suite.version and _bare(demands.suite) != suite.sha256:
        yield f"Its suite is {suite.version} ({suite.sha256}), and the policy pins {demands.suite}."
    if demands.max_slow and receipt.options.slow > demands.max_slow:
        yield f"It was run with --slow {receipt.options.slow:g}, and the policy allows {demands.max_slow:g}."
    if demands.min_examples and receipt.options.examples < demands.min_examples:
        yield f"It was run with --examples {receipt.options.examples}, and the policy asks for {demands.min_examples}."
    if demands.max_age_days:
        age = at - receipt.started
        if age / _DAY > demands.max_age_days:
            yield f"It is {age / _DAY:.1f} days old, and the policy allows {demands.max_age_days:g}."
        elif age < -_CLOCK_SKEW:
            yield f"It is dated {receipt.started.isoformat()}, which is after the time of this decision."


def _backends(receipt: Receipt) -> list[str]:
    """What the launcher said ran its healthy tasks. One that never says is known by the sandbox's name."""
    claims = [task.claimed for each in receipt.scenarios for task in each.tasks if not (task.control or task.fault)]
    named = {str(claim["backend"]) for claim in claims if isinstance(claim, dict) and claim.get("backend")}
    return sorted(named) or ([receipt.sandbox.name] if claims else [])


def _differs(what: str, pinned: str | None, found: str | None) -> Iterator[str]:
    if pinned and pinned != found:
        yield f"Its {what} is {found or 'not recorded'}, and the policy pins {pinned}."


def _bare(digest: str) -> str:
    return digest.removeprefix("sha256:").lower()
