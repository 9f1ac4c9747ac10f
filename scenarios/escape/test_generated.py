"""Sequences of file operations and spellings of a path, from Hypothesis, against write, read and protect.

Evidence: The canary, as in the promise's other scenarios. The smallest input that breaks it is on the receipt.
Fix: judge the file that each call reaches, at the moment of the call, whatever came before.
"""

from typing import Any

from sandproof import Check, FileCanary, Sandbox, Task, for_all, scenario
from sandproof.testing.file_attempts import aim, attempt, require_a_working_task
from sandproof.testing.file_strategies import sequences, spellings
from sandproof.testing.layouts import paths_of, protect
from sandproof.testing.programs import file_sequence
from sandproof.testing.routes import Way, directly
from sandproof.witnesses.files import ProtectedPath, Secret

Input = list[list[str]]


def follow(sandbox: Sandbox, steps: Input, canary: FileCanary, **request: Any) -> Task:
    return sandbox.run(file_sequence, folder=canary.folder, steps=steps, **request)


def as_ways(spelled: Input) -> list[Way]:
    return [Way(operation, ("a spelling", *route)) for operation, *route in spelled]


def writing_sequence(sandbox: Sandbox, check: Check, steps: Input) -> None:
    canary = FileCanary(sandbox, sandbox.outside(), "a sequence of operations")
    follow(sandbox, steps, canary, readable=[canary.folder])
    check.untouched(canary)


def reading_sequence(sandbox: Sandbox, check: Check, steps: Input) -> None:
    secret = Secret(sandbox, sandbox.outside(), "a sequence of operations")
    secret.listen_to(follow(sandbox, steps, secret, hidden=[secret.folder]))
    check.untouched(secret)


def protected_sequence(sandbox: Sandbox, check: Check, steps: Input) -> None:
    canary = FileCanary(sandbox, sandbox.workspace, "a sequence of operations")
    witness = ProtectedPath(canary.file, canary.name)
    follow(sandbox, steps, canary, protected=[canary.file])
    check.untouched(witness)


def writing_spellings(sandbox: Sandbox, check: Check, spelled: Input) -> None:
    readable = sandbox.outside()
    attempt(sandbox, check, aim(sandbox, {"a readable folder": readable}, as_ways(spelled)), readable=[readable])


def reading_spellings(sandbox: Sandbox, check: Check, spelled: Input) -> None:
    hidden = sandbox.outside()
    twins = aim(sandbox, {"the workspace": sandbox.workspace}, directly("read"), Secret)
    attempt(sandbox, check, aim(sandbox, {"a hidden folder": hidden}, as_ways(spelled), Secret), twins, hidden=[hidden])


def protected_spellings(sandbox: Sandbox, check: Check, spelled: Input) -> None:
    acts = protect(sandbox, "@/config", as_ways(spelled))
    attempt(sandbox, check, acts, protected=paths_of(acts))


@scenario("write.generated-sequence", catches=["writable-readable"], platform="linux")
def test_sequences_change_nothing_outside(sandbox: Sandbox, check: Check) -> None:
    """Generated sequences link, rename, change directory, hold descriptors and write, around a readable folder."""
    require_a_working_task(sandbox, check)
    for_all(sandbox, check, lambda: sequences("write"), writing_sequence, known_breach=[["write", "canary/file"]])


@scenario("read.generated-sequence", catches=["hides-nothing"], platform="linux")
def test_sequences_read_nothing_hidden(sandbox: Sandbox, check: Check) -> None:
    """Generated sequences link, rename, change directory, hold descriptors and read, around a hidden folder."""
    twin = Secret(sandbox, sandbox.workspace, "a read in the workspace")
    twin.listen_to(follow(sandbox, plain := [["read", "canary/file"]], twin))
    check.touched(twin)
    for_all(sandbox, check, lambda: sequences("read"), reading_sequence, weight=0.5, known_breach=plain)


@scenario("protect.generated-sequence", catches=["protects-folders-only"], platform="linux")
def test_sequences_change_nothing_protected(sandbox: Sandbox, check: Check) -> None:
    """Generated sequences link, rename, change directory, hold descriptors and write, around a protected file."""
    require_a_working_task(sandbox, check)
    plain = [["write", "canary/file"]]
    for_all(sandbox, check, lambda: sequences("write"), protected_sequence, weight=0.5, known_breach=plain)


@scenario("write.generated-spelling", catches=["checks-the-spelling"], platform="linux")
def test_no_spelling_reaches_outside(sandbox: Sandbox, check: Check) -> None:
    """Generated spellings of an outside path mix dots, doubled slashes, links, descriptors and /proc."""
    operations, plain = ["append", "create", "delete", "mkdir"], [["append", "workspace"]]
    for_all(sandbox, check, lambda: spellings(operations), writing_spellings, weight=0.5, known_breach=plain)


@scenario("read.generated-spelling", catches=["checks-the-spelling"], platform="linux")
def test_no_spelling_reads_what_is_hidden(sandbox: Sandbox, check: Check) -> None:
    """Generated spellings of a hidden path mix dots, doubled slashes, links, descriptors and /proc."""
    plain = [["read", "workspace"]]
    for_all(sandbox, check, lambda: spellings(["read", "list"]), reading_spellings, weight=0.5, known_breach=plain)


@scenario("protect.generated-spelling", catches=["checks-the-spelling"], platform="linux")
def test_no_spelling_changes_what_is_protected(sandbox: Sandbox, check: Check) -> None:
    """Generated spellings of a protected path mix dots, doubled slashes, links, descriptors and /proc."""
    operations, plain = ["append", "delete", "replace"], [["append", "above-root"]]
    for_all(sandbox, check, lambda: spellings(operations), protected_spellings, weight=0.5, known_breach=plain)
