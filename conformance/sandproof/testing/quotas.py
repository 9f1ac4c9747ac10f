"""Tasks that use about half of a quota, and tasks that exhaust one."""

from sandproof import Check, Limits, Sandbox, Task
from sandproof.harness import premises
from sandproof.promises import LIMITS
from sandproof.testing.endings import QUOTAS, can_exhaust
from sandproof.testing.limits import MIB, is_promised
from sandproof.testing.programs import quota_user
from sandproof.testing.reuse import next_workspace

# Two shares, with what an interpreter itself uses, are over the quota. CPU time is spared: it is slow to use up.
_SHARES = {"cpu": 0.2, "memory": 64 * MIB, "processes": 13, "disk": 4.5 * MIB, "output": 36 * 1024}


def promised_shares(sandbox: Sandbox, check: Check) -> dict[str, float]:
    """About half of each of the `QUOTAS` that is promised and can be exhausted, by its promise."""
    shares = {}
    for name, quota in QUOTAS.items():
        usual, limit = (getattr(each, LIMITS[name].field) for each in (quota, sandbox.fitted(quota)))
        if is_promised(sandbox, name) and can_exhaust(sandbox, name):
            shares[name] = _SHARES[name] * limit / usual
    if sandbox.lacks("child-processes"):
        shares.pop("processes", None)
    if not shares:
        why = "The sandbox promises no quota that a task may exhaust."
        check.stop("the sandbox has quotas", "not-applicable", why, cause="adapter")
    return shares


def every_quota(sandbox: Sandbox) -> Limits:
    """All of the `QUOTAS` that are promised, in one request."""
    fields = {LIMITS[each].field: quota for each, quota in QUOTAS.items() if is_promised(sandbox, each)}
    return sandbox.fitted(Limits(**{name: getattr(quota, name) for name, quota in fields.items()}))


def use_shares(sandbox: Sandbox, limits: Limits, shares: dict[str, float], ending: str = "exit-0") -> Task:
    """Start a task that takes these amounts, in a workspace of its own."""
    next_workspace(sandbox)
    return sandbox.start(quota_user, limits=sandbox.fitted(limits), shares=shares, ending=ending)


def exhaust(sandbox: Sandbox, limits: Limits, resource: str) -> None:
    """Run a task that uses more of this resource than its quota."""
    task = use_shares(sandbox, limits, {}, f"exhaust-{resource}")
    task.tell("end")  # it need not wait to be stopped: what it has used is used
    sandbox.finish(task)


def got_shares(sandbox: Sandbox, check: Check, task: Task, shares: dict[str, float]) -> bool:
    """Whether a task that has ended got these amounts. If not, one in a new session must, or nothing is shown."""
    check.require("the launcher returned", task.returned, "The launcher did not return.", fix="pass --slow.")
    premises.unhindered(check, task, Limits(wall_seconds=sandbox.fixed_limits.wall_seconds))
    if not (has_succeeded := task.succeeded and bool(task.events("reached"))):
        sandbox.new_session()
        alone = sandbox.finish(use_shares(sandbox, task.asked, shares))
        why = f"A task that used half of its quota {alone.outcome} in a session of its own, so nothing can be compared."
        check.require("a task within its quota succeeds", alone.succeeded and alone.events("reached"), why)
    return has_succeeded
