"""The folder that a run writes. One run has it at a time, and from then on no earlier verdict stands in it."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from filelock import FileLock, Timeout

from sandproof.errors import UsageError
from sandproof.receipt import store
from sandproof.receipt.model import Receipt

_DEFAULT = ("reports", "latest")
_LOCK_NAME = ".sandproof.lock"
_SUPERSEDED = {store.RECEIPT_NAME: store.SUPERSEDED_NAME, store.SIGNATURE_NAME: "receipt.superseded.dsse.json"}
_EVIDENCE_NAME = re.compile(rf"{store.EVIDENCE_FOLDER}/[0-9a-f]{{64}}\.bin")
_UNFINISHED_NOTE = b"The last sandproof run in this folder wrote no receipt. No gate passes while this file is here.\n"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        earlier = self._earlier_receipts()
        self._cited = {name for each in earlier for name in each.evidence}
        self._failed_jobs = [_job(each) for each in earlier if each.verdict == "violates" and "run" in each.ci]

    def _earlier_receipts(self) -> list[Receipt]:
        paths = filter(os.path.lexists, (self.path / store.RECEIPT_NAME, self.path / store.SUPERSEDED_NAME))
        try:
            receipts = list(map(store.read, paths))
            if not receipts and os.path.lexists(signature := self.path / store.SIGNATURE_NAME):
                raise UsageError(f"{signature}: a signature with no receipt")
        except UsageError as error:
            raise UsageError(f"{error}. It was left as it is: move it, or write the receipt elsewhere") from None
        return receipts

    def withdraw_verdict(self) -> None:
        """A rename needs no room on the disk, and loses nothing if the run then cannot start."""
        self._rename(_SUPERSEDED)
        store.remove(self.path / name for name in (store.DECISION_NAME, *store.REPORT_NAMES.values()))
        (self.path / store.UNFINISHED_NAME).write_bytes(_UNFINISHED_NOTE)

    def refuse_retry(self, receipt: Receipt) -> None:
        """A CI step that is retried until it passes must not write over its own failure."""
        if _job(receipt) in self._failed_jobs:
            self._rename({new_name: name for name, new_name in _SUPERSEDED.items()})
            store.remove([self.path / store.UNFINISHED_NAME])
            raise UsageError(f"{self.path} holds a failure of this same CI run, and nothing is retried into a pass")

    def _rename(self, new_names: Mapping[str, str]) -> None:
        for name, new_name in new_names.items():
            with contextlib.suppress(FileNotFoundError):
                (self.path / name).replace(self.path / new_name)

    def write(self, receipt: Receipt, evidence: Mapping[str, bytes]) -> None:
        added = [name for name in evidence if not os.path.lexists(self.path / name)]
        try:
            for name, content in evidence.items():
                store.write_atomically(self.path / name, content)
            store.write_atomically(self.path / store.RECEIPT_NAME, store.as_json(receipt))
        except UsageError:
            store.remove(self.path / name for name in added)
            raise
        # Only what our own receipts cited: the folder is the user's.
        stale = [*filter(_EVIDENCE_NAME.fullmatch, self._cited.difference(evidence)), *_SUPERSEDED.values()]
        store.remove(self.path / name for name in (*stale, store.UNFINISHED_NAME))
        self._cited = set(evidence)


def _job(receipt: Receipt) -> tuple[object, ...]:
    return receipt.ci.get("run"), receipt.sandbox.adapter_sha256, receipt.options


def withdraw(path: Path) -> None:
    """For a run whose options may be refused before it can claim its folder."""
    with contextlib.suppress(UsageError), claim(path):
        pass


@contextlib.contextmanager
def claim(path: Path) -> Iterator[RunFolder]:
    """To be entered before anything that can fail, so that a run which cannot start leaves no pass behind."""
    with contextlib.ExitStack() as held:
        if path.parts[-2:] == _DEFAULT and not os.path.lexists(path.parent):
            held.callback(_remove_if_unused, path)
        try:
            path.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(path / _LOCK_NAME, timeout=0))
            folder = RunFolder(path)
            folder.withdraw_verdict()
        except Timeout:
            held.pop_all()
            raise UsageError(f"another run is writing to {path}; give each run a folder of its own") from None
        except OSError as error:
            raise UsageError(f"cannot write to {path}: {error.strerror}") from None
        yield folder


def _remove_if_unused(path: Path) -> None:
    """A first try that is refused leaves nothing in the user's folder. No gate can be waiting for it there."""
    if not os.path.lexists(path / store.RECEIPT_NAME):
        with contextlib.suppress(OSError, UsageError):
            store.remove([path / store.UNFINISHED_NAME, path / _LOCK_NAME])
            path.rmdir()
            path.parent.rmdir()
