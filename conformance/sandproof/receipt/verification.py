"""Check a run's folder offline: the receipt against itself, its evidence files, and its signature."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from sandproof.errors import UsageError
from sandproof.inputs import read_limited
from sandproof.receipt import consistency, store
from sandproof.receipt.model import Receipt

if TYPE_CHECKING:
    from securesystemslib.signer import Key

MAX_EVIDENCE_BYTES = 64 * 1024 * 1024


class Altered(UsageError):
    """A signed receipt was changed until it could not be read. That is failed evidence, not bad usage."""

    status = 1


class Unfinished(UsageError):
    """The last run in a folder could not start, or could not write its receipt."""

    status = 3


@dataclass(frozen=True)
class Run:
    """A receipt, with all that did not match when it was checked."""

    path: Path
    sha256: str
    receipt: Receipt
    problems: list[str]
    has_signature: bool = False
    signer: str | None = None  # the id of the trusted key that signed it


def examine(path: Path, keys: Sequence[Key] = (), *, signature: bool = True) -> Run:
    """With keys, one of them must have signed it. With none, a signature that is there must be about this receipt."""
    was_withdrawn = not os.path.lexists(path) and os.path.lexists(path.parent / store.SUPERSEDED_NAME)
    if path.name == store.RECEIPT_NAME and (was_withdrawn or os.path.lexists(path.parent / store.UNFINISHED_NAME)):
        raise Unfinished(f"The last run in {path.parent} wrote no receipt. Run it again, or remove that folder.")
    content = read_limited(path, store.MAX_RECEIPT_BYTES)
    sha256 = hashlib.sha256(content).hexdigest()
    envelope = path.with_name(store.SIGNATURE_NAME)
    has_signature = signature and os.path.lexists(envelope)
    signer, problems = None, []
    if has_signature:
        from sandproof.receipt import attestation  # cryptography is slow to load, and most runs need none

        try:
            signer = attestation.check(envelope, sha256, keys)
        except attestation.BadSignature as problem:
            problems.append(str(problem))
    elif keys:
        problems.append(f"The receipt is not signed: there is no {store.SIGNATURE_NAME}.")
    try:
        receipt = store.parse(path, content)
    except UsageError as error:
        if keys and has_signature and problems:
            raise Altered(f"{error}. {problems[0]}") from None
        raise
    if store.as_json(receipt) != content:  # the search is slow, and what we wrote ourselves needs none
        problems += [f"One object has the key '{key}' more than once." for key in store.repeated_keys(content)]
    problems += [*consistency.contradictions(receipt), *_evidence_problems(path.parent, receipt)]
    return Run(path, sha256, receipt, problems, has_signature, signer)


def _evidence_problems(folder: Path, receipt: Receipt) -> Iterator[str]:
    for scenario in receipt.scenarios:
        named = {stream.file for task in scenario.tasks for stream in (task.stdout, task.stderr) if stream.file}
        for name in sorted(named.difference(receipt.evidence)):
            yield f"{scenario.id} cites {name}, for which the receipt has no digest."
    root = Path(os.path.realpath(folder))
    for name, recorded in receipt.evidence.items():
        if not _stays_inside(root, name):
            yield f"The evidence path {name} is a link or leads out of the folder, and was not read."
            continue
        try:
            found = hashlib.sha256(read_limited(folder / name, MAX_EVIDENCE_BYTES)).hexdigest()
        except UsageError as error:
            yield f"Evidence cannot be read: {error}."
            continue
        if found != recorded:
            yield f"{name} was changed: its SHA-256 is {found}, and the receipt says {recorded}."


def _stays_inside(root: Path, name: str) -> bool:
    relative = PurePosixPath(name)
    # A backslash or a drive would lead out on Windows.
    if relative.is_absolute() or ".." in relative.parts or set(name) & set("\\:\0"):
        return False
    return Path(os.path.realpath(root / relative)) == root / relative
