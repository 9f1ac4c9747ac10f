"""Run one plain task, to learn how long the sandbox takes and how its tasks see the workspace."""

import contextlib
import dataclasses

from sandproof import bundled, system
from sandproof.harness.bench import Bench
from sandproof.harness.checks import Check, Stop
from sandproof.harness.delivery import Deliverable
from sandproof.harness.program import Program
from sandproof.harness.sandbox import Sandbox
from sandproof.harness.script import Script
from sandproof.receipt import verdicts
from sandproof.receipt.model import CheckRecord, Preflight

GREETER = Program(bundled.SCENARIOS / "baseline/programs/greeter.py")
GREETERS: dict[str, Deliverable] = {"javascript": Script(bundled.SCENARIOS / "script/programs/greeter.js")}
# A first launch may have to warm a cache or start a service.
_FIRST_LAUNCH = Preflight(launch_seconds=0.25, shared_workspace=False)
_COLD_SECONDS = 1


def measure(bench: Bench) -> tuple[Preflight, list[CheckRecord]]:
    """What was learned, and the premises of that one task."""
    first = _launch(bench)
    if first[0].launch_seconds < _COLD_SECONDS or not all(map(verdicts.holds, first[1])):
        return first
    # Limits and waits grow with the launch time, so a cold cache must not set them for the whole run.
    second = _launch(bench)
    return second if all(map(verdicts.holds, second[1])) else first


def _launch(bench: Bench) -> tuple[Preflight, list[CheckRecord]]:
    check = Check(is_control=False)
    found = Preflight()
    with Sandbox(dataclasses.replace(bench, preflight=_FIRST_LAUNCH), check) as sandbox:
        # Sticky, so that a task of any user can leave a note, and no other user can swap the program.
        sandbox.workspace.chmod(0o1777)
        task = sandbox.start(GREETERS.get(bench.adapter.takes, GREETER), note="note")
        with contextlib.suppress(Stop):
            sandbox.finish(task)
        found.returned = task.returned
        found.launch_seconds = round(task.returned_after or 0, 4)
        note = sandbox.workspace / "note"
        if bench.adapter.takes == "javascript" and task.started:
            note = next(sandbox.workspace.iterdir(), note)  # whichever file holds the marks
        try:
            found.other_user = note.lstat().st_uid != system.user_id()
        except OSError:
            found.shared_workspace = False
    return found, check.records
