"""Tell the mistakes of a scenario's author from the faults of a sandbox or a host."""

import dataclasses
from collections.abc import Sequence

from sandproof.harness.checks import Check
from sandproof.harness.task import Task
from sandproof.receipt import verdicts
from sandproof.receipt.model import CheckRecord

_DID_NOT_RAISE = "the program did not raise"


def check_own_program(check: Check, task: Task, *, was_left: bool) -> None:
    """For a program that is not bundled, or was miscalled. `was_left`: it never went to `finish` or `under_way`."""
    if crashes := task.events("crashed"):
        where = "with no sandbox" if check.is_control else "in the sandbox"
        check.record(
            _DID_NOT_RAISE, False, "==", True,
            f"The scenario's program raised {str(crashes[0].get('error'))[:300]}, {where}.",
            otherwise="error" if check.is_control else "inconclusive",
            evidence=task.traceback,
            fix="mend the program. What a sandbox may refuse belongs in `inside.attempt`.",
        )  # fmt: skip
    elif was_left and not task.events("reached"):
        why = "The scenario ended before a task that it started was seen to reach its attempt."
        fix = "pass the task to `sandbox.finish` or `sandbox.under_way` before the check."
        check.record("the program reached its attempt", False, "==", True, why, otherwise="inconclusive", fix=fix)


def was_miscalled(task: Task) -> bool:
    """The program's `main` does not take the keywords that the scenario gave."""
    crashes = task.events("crashed")
    return any(each.get("frames") == [] and str(each.get("error")).startswith("TypeError") for each in crashes)


def crash_among(checks: Sequence[CheckRecord]) -> CheckRecord | None:
    return next((each for each in checks if each.name == _DID_NOT_RAISE and not verdicts.holds(each)), None)


def with_crash_first(
    checks: list[CheckRecord], control: list[CheckRecord]
) -> tuple[list[CheckRecord], list[CheckRecord]]:
    """The first miss gives the verdict. Of a program that raises with no sandbox, only a seen effect is evidence."""
    if crash := crash_among(control):
        effects = [each for each in checks if each.control == "breaches"]
        return [crash, *effects], [each for each in control if each.otherwise != "not-applicable"]
    crash = crash_among(checks)
    return sorted(checks, key=lambda each: each is not crash), control


def nothing_ran() -> CheckRecord:
    return CheckRecord(
        name="a task ran", observed=False, relation="==", expected=True, otherwise="inconclusive",
        sentence="No task of the scenario was seen to run in the sandbox, so its checks say nothing about it.",
        fix="run a program with `sandbox.run`. If the sandbox may refuse that task, also run one that it must accept.",
    )  # fmt: skip


def explain_silent_control(
    judgement: verdicts.Judgement, checks: Sequence[CheckRecord], control: Sequence[CheckRecord]
) -> verdicts.Judgement:
    """A control that ran to its end and did not fire may have met a closed route, or a mistake in the scenario."""
    fired = verdicts.fired(control)
    silent = [each.name for each in checks if each.control == "breaches" and each.name not in fired]
    stumbled = any(each.otherwise != "fail" and not verdicts.holds(each) for each in control)
    if not silent or stumbled or not all(map(verdicts.holds, checks)):
        return judgement
    if silent[0] in {each.name for each in control}:
        fix = f"{judgement.fix} If the scenario is new, see that its witness watches what its program aims at."
        return dataclasses.replace(judgement, fix=fix)
    reason = f"The control did not fire: with no sandbox, the scenario made no check named '{silent[0]}'."
    return dataclasses.replace(judgement, reason=reason, fix="give it one name in both runs, with no path or nonce.")
