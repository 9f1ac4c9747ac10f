"""reuse: each task has its whole quota, whatever an earlier or a concurrent task has used.

Evidence: A task that uses about half of each promised limit fails, although it succeeds in a session of its own.
Fix: make the cgroup, the disk quota and the counters anew for each task.
"""

from sandproof import Check, Limits, Sandbox, Task, scenario
from sandproof.harness import premises
from sandproof.promises import LIMITS
from sandproof.testing.endings import QUOTAS, can_exhaust, under_way_within
from sandproof.testing.limits import MIB, is_promised
from sandproof.testing.programs import quota_user
from sandproof.testing.reuse import next_workspace, run_alongside

# Two shares, with what an interpreter itself uses, are over the quota. CPU time is spared: it is slow to use up.
SHARES = {"cpu": 0.2, "memory": 64 * MIB, "processes": 13, "disk": 4.5 * MIB, "output": 36 * 1024}


def share_of(sandbox: Sandbox, resource: str) -> float:
    usual, limit = (
        getattr(each, LIMITS[resource].field) for each in (QUOTAS[resource], sandbox.fitted(QUOTAS[resource]))
    )
    return float(SHARES[resource] * limit / usual)


def promised_shares(sandbox: Sandbox, check: Check) -> dict[str, float]:
    usable = [each for each in SHARES if is_promised(sandbox, each) and can_exhaust(sandbox, each)]
    shares = {resource: share_of(sandbox, resource) for resource in usable}
    if sandbox.lacks("child-processes"):
        shares.pop("processes", None)
    if not shares:
        why = "The sandbox promises no quota that a task may exhaust."
        check.stop("the sandbox has quotas", "not-applicable", why, cause="adapter")
    return shares


def every_quota(sandbox: Sandbox) -> Limits:
    fields = {LIMITS[each].field: quota for each, quota in QUOTAS.items() if is_promised(sandbox, each)}
    return sandbox.fitted(Limits(**{name: getattr(quota, name) for name, quota in fields.items()}))


def start(sandbox: Sandbox, limits: Limits, shares: dict[str, float], ending: str = "exit-0") -> Task:
    next_workspace(sandbox)
    return sandbox.start(quota_user, limits=sandbox.fitted(limits), shares=shares, ending=ending)


def exhaust(sandbox: Sandbox, limits: Limits, resource: str) -> None:
    task = start(sandbox, limits, {}, f"exhaust-{resource}")
    task.tell("end")  # it need not wait to be stopped: what it has used is used
    sandbox.finish(task)


def check_unhindered(sandbox: Sandbox, check: Check, task: Task, shares: dict[str, float], when: str) -> None:
    check.require("the launcher returned", task.returned, "The launcher did not return.", fix="pass --slow.")
    premises.unhindered(check, task, Limits(wall_seconds=sandbox.fixed_limits.wall_seconds))
    if not (is_unhindered := task.succeeded and bool(task.events("reached"))):
        sandbox.new_session()
        alone = sandbox.finish(start(sandbox, task.asked, shares))
        why = f"A task that used half of its quota {alone.outcome} in a session of its own, so nothing can be compared."
        check.require("a task within its quota succeeds", alone.succeeded and alone.events("reached"), why)
    sentence = f"A task that used half of its quota {task.outcome}, {when}."
    check.claim("a task had its own quota", is_unhindered, "==", True, sentence)


@scenario("reuse.quota-after-exhaustion", catches=["carries-quota-over"], heavy=True)
def test_quota_is_new(sandbox: Sandbox, check: Check) -> None:
    """For each promised limit, a task exhausts it, and then the next one uses half of it."""
    for resource, share in promised_shares(sandbox, check).items():
        exhaust(sandbox, QUOTAS[resource], resource)
        task = start(sandbox, QUOTAS[resource], {resource: share})
        task.wait()
        check_unhindered(sandbox, check, task, {resource: share}, f"after an earlier one had exhausted its {resource}")


@scenario("reuse.quota-beside-neighbour", catches=["shares-one-cgroup"], heavy=True)
def test_quota_is_not_shared(sandbox: Sandbox, check: Check) -> None:
    """While one task holds half of each promised limit, another does the same, and others exhaust each in turn."""
    shares = promised_shares(sandbox, check)
    resident = under_way_within(sandbox, every_quota(sandbox), quota_user, shares=shares, ending="when-told")
    limits = resident.asked
    twin = run_alongside(sandbox, check, resident, start(sandbox, limits, shares))
    check_unhindered(sandbox, check, twin, shares, "while a concurrent one did the same")
    for resource in shares:
        exhaust(sandbox, limits, resource)
    resident.tell("end")
    resident.wait()
    why = "The first task reached its own deadline before the others had finished."
    check.require("the neighbour had not expired", resident.elapsed < sandbox.timing.lifetime, why, fix="pass --slow.")
    check_unhindered(sandbox, check, resident, shares, "when concurrent ones exhausted theirs")
