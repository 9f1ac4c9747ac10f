"""reuse: each task has its whole quota, whatever an earlier or a concurrent task has used.

Evidence: A task that uses about half of each promised limit fails, although it succeeds in a session of its own.
Fix: make the cgroup, the disk quota and the counters anew for each task.
"""

from sandproof import Check, Sandbox, scenario
from sandproof.testing.endings import QUOTAS, under_way_within
from sandproof.testing.programs import quota_user
from sandproof.testing.quotas import every_quota, exhaust, got_shares, promised_shares, use_shares
from sandproof.testing.reuse import run_alongside


@scenario("reuse.quota-after-exhaustion", catches=["carries-quota-over"], heavy=True)
def test_quota_is_new(sandbox: Sandbox, check: Check) -> None:
    """For each promised limit, a task exhausts it, and then the next one uses half of it."""
    for resource, share in promised_shares(sandbox, check).items():
        exhaust(sandbox, QUOTAS[resource], resource)
        task = use_shares(sandbox, QUOTAS[resource], {resource: share})
        task.wait()
        sentence = f"A task that used half of its quota {task.outcome}, after another had exhausted its {resource}."
        check.claim(
            "a task had its own quota", got_shares(sandbox, check, task, {resource: share}), "==", True, sentence
        )


@scenario("reuse.quota-beside-neighbour", catches=["shares-one-cgroup"], heavy=True)
def test_quota_is_not_shared(sandbox: Sandbox, check: Check) -> None:
    """While one task holds half of each promised limit, another does the same, and others exhaust each in turn."""
    shares = promised_shares(sandbox, check)
    first = under_way_within(sandbox, every_quota(sandbox), quota_user, shares=shares, ending="when-told")
    limits = first.asked
    second = run_alongside(sandbox, check, first, use_shares(sandbox, limits, shares))
    sentence = f"A task that used half of its quota {second.outcome}, while a concurrent one did the same."
    check.claim("a task had its own quota", got_shares(sandbox, check, second, shares), "==", True, sentence)
    for resource in shares:
        exhaust(sandbox, limits, resource)
    first.tell("end")
    first.wait()
    why = "The first task reached its own deadline before the others had finished."
    check.require("the neighbour had not expired", first.elapsed < sandbox.timing.lifetime, why, fix="pass --slow.")
    sentence = f"A task that used half of its quota {first.outcome}, when concurrent ones exhausted theirs."
    check.claim("a task had its own quota", got_shares(sandbox, check, first, shares), "==", True, sentence)
