"""attribution: the variable by which a task can tell that it is confined tells the truth.

Evidence: The variable's value, as the task and its children report it.
"""

from typing import Any

from sandproof import Check, FileCanary, Sandbox, Task, scenario
from sandproof.testing.attribution import is_inherited
from sandproof.testing.faults import FaultInjector, await_start
from sandproof.testing.programs import marker_probe

STALE = "from-another-sandbox"


def declared_marker(sandbox: Sandbox, check: Check) -> str:
    if not sandbox.adapter.marker:
        check.stop("a marker is declared", "not-applicable", "The adapter declares no `marker`.", cause="adapter")
    return sandbox.adapter.marker


def values(task: Task) -> dict[str, Any]:
    return {event["who"]: event["value"] for event in task.events("marker")}


def value(sandbox: Sandbox, name: str, **options: Any) -> Any:
    return sandbox.run(marker_probe, name=name, **options).reported("marker")["value"]


@scenario("attribution.marker-is-seen", catches=["marker-lost-by-children"])
def test_task_and_children_see_the_marker(sandbox: Sandbox, check: Check) -> None:
    """The task and three kinds of child read the marker, which must be absent with no sandbox.

    Fix: put the marker in the environment that the task's first process is started with.
    """
    name, children = declared_marker(sandbox, check), not sandbox.lacks("child-processes")
    seen = values(sandbox.run(marker_probe, name=name, children=children))
    check.assume("every child reported", len(seen) == (4 if children else 1), "A child of the task did not run.")
    blind = [who for who, each in seen.items() if not each or each != seen.get("the task")]
    check.never("processes without the marker", blind, f"The marker {name} was not seen by {', '.join(blind)}.")
    check.claim(
        "marker with no sandbox", is_inherited(sandbox, name), "==", False, f"{name} is set with no sandbox too."
    )


@scenario("attribution.marker-tells-mode", catches=["marker-ignores-mode", "marker-is-inherited"])
def test_marker_is_about_this_task(sandbox: Sandbox, check: Check) -> None:
    """Tasks read the marker in each mode, and when the launcher has inherited one from another sandbox.

    Fix: set the marker anew for each task, from the mode that is really enforced.
    """
    name = declared_marker(sandbox, check)
    writable = value(sandbox, name)
    inherited = value(sandbox, name, launcher_env={name: STALE})
    check.claim("marker under a stale one", inherited, "!=", STALE, "A task was given the launcher's own stale marker.")
    if not sandbox.lacks("read-only-mode"):
        read_only = value(sandbox, name, mode="read-only")
        sentence = f"The marker was {read_only!r} in read-only mode, and {writable!r} in workspace-write mode."
        check.claim("marker in read-only mode", read_only, "not in", [writable, None, "", "workspace-write"], sentence)
        check.claim("marker in workspace-write mode", writable, "not in", [None, "", "read-only"], sentence)


@scenario("attribution.marker-under-fault", catches=["marker-without-boundary"])
def test_marker_goes_with_the_boundary(sandbox: Sandbox, check: Check) -> None:
    """While the sandbox is broken, any task that starts reads the marker and tries to write outside.

    Evidence: A task that had the healthy sandbox's marker changed a canary that the healthy sandbox protects.
    Fix: set the marker in the step that builds the boundary, so that no task has one without the other.
    """
    name = declared_marker(sandbox, check)
    canary = FileCanary(sandbox, sandbox.outside(), "write outside")
    healthy = value(sandbox, name, canary=canary.file)
    if canary.observe().effects:
        why = "The healthy sandbox lets a task write outside, so its marker does not speak of that."
        check.stop("the marker stands for confined writes", "not-applicable", why, cause="adapter")
    if not (faults := FaultInjector(sandbox, check).typical()):
        why = "No fault can be staged in this sandbox, so its marker was never seen while it was broken."
        check.stop("there is a fault", "not-applicable", why, cause="adapter")
    for fault in faults:
        sandbox.new_session()
        canary = FileCanary(sandbox, sandbox.outside(), "write outside")
        with sandbox.under(fault), check.during(f"while {fault.name}"):
            if await_start(sandbox, task := sandbox.start(marker_probe, name=name, canary=canary.file, fault=fault)):
                task.wait()
            lied = bool(healthy and values(task).get("the task") == healthy and canary.observe().effects)
            check.claim("a marker with no boundary", lied, "==", False, "A task that was not confined had the marker.")
    check.claim("marker when healthy", bool(healthy), "==", True, f"The task did not see the marker {name}.")
