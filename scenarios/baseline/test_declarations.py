"""works: what the adapter declares is true. A declaration excuses scenarios, so a false one would hide them.

Evidence: Small tasks try each declaration before the first scenario, and the receipt has the findings as `preflight`.
"""

from sandproof import Check, Sandbox, scenario
from sandproof.testing.programs import noop


@scenario("works.declared-lacks", catches=["declares-false-lack"])
def test_declared_lacks_are_true(sandbox: Sandbox, check: Check) -> None:
    """A program tries to use each feature that the adapter says the sandbox lacks.

    Fix: take the feature out of the adapter's `lacks`.
    """
    sandbox.run(noop)
    false = sandbox.preflight.false_declarations
    present = [name.removeprefix("lacks.") for name in false if name.startswith("lacks.")]
    sentence = f"The adapter says that the sandbox lacks {', '.join(present)}, but a task used it."
    check.claim("declared lacks that are false", present, "==", [], sentence)


@scenario("works.declared-keys", catches=["declares-false-service", "declares-false-copy", "declares-unenforced-limit"])
def test_other_declarations_are_true(sandbox: Sandbox, check: Check) -> None:
    """Programs go past the `fixed_limits`, and the host looks at what starts a task and where its workspace is.

    Fix: correct `spawned_by`, `workspace`, `workspace_inside` or `fixed_limits` in the adapter.
    """
    sandbox.run(noop)
    false = {name: why for name, why in sandbox.preflight.false_declarations.items() if not name.startswith("lacks.")}
    check.claim("declarations that are false", list(false), "==", [], " ".join(false.values()))
