"""Write and read a run's folder."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from sandproof.errors import UsageError
from sandproof.inputs import read_limited
from sandproof.receipt.model import FORMAT, Receipt

RECEIPT_NAME = "receipt.json"
EVIDENCE_FOLDER = "evidence"
SIGNATURE_NAME = "receipt.dsse.json"
# What a run leaves that claimed a folder and wrote no receipt: a note, and the earlier receipt if there was one.
UNFINISHED_NAME, SUPERSEDED_NAME = "sandproof-unfinished.txt", "receipt.superseded.json"
DECISION_NAME = "sandproof-decision.json"
REPORT_NAMES = {
    "html": "sandproof-report.html",
    "markdown": "sandproof-report.md",
    "junit": "sandproof-report.xml",
    "sarif": "sandproof-report.sarif",
}
MAX_RECEIPT_BYTES = 64 * 1024 * 1024
# What a download or a copy makes of a receipt when it is not unpacked, or when its name is taken.
_MISPLACED = re.compile(r"receipt[ _(\d-][^.]*\.json|receipt.*\.(zip|tar|tgz|tar\.\w+)")
_OF_A_RUN = frozenset({RECEIPT_NAME, SIGNATURE_NAME, UNFINISHED_NAME, SUPERSEDED_NAME})


class _Header(msgspec.Struct):
    format: int


def evidence_name(content: bytes) -> str:
    return f"{EVIDENCE_FOLDER}/{hashlib.sha256(content).hexdigest()}.bin"


def write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        if os.path.isfile(draft):
            draft.unlink()
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def as_json(document: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"


def remove(stale: Iterable[Path]) -> None:
    for path in filter(os.path.lexists, stale):
        try:
            path.unlink()
        except OSError as error:
            raise UsageError(f"cannot remove {path}, which is about an earlier run: {error.strerror}") from None


def locate(path: Path) -> Path:
    """A receipt may be named by its file or by its folder."""
    return path / RECEIPT_NAME if os.path.isdir(path) else path


def find(paths: Iterable[Path], *, nested: bool = False) -> list[Path]:
    """Each receipt once. A folder with none of its own stands for all beneath it, as CI artifacts arrive.

    With `nested`, so does one that has its own: a stray pass at the top must not hide the runs below.
    """
    found: dict[str, Path] = {}
    for path in paths:
        own = locate(path)
        beneath = [own] if own == path or _is_a_run(path) else []
        if own != path and (nested or not beneath):
            beneath += sorted(_beneath(path))
        if not beneath:
            raise UsageError(f"{path}: no {RECEIPT_NAME} in this folder, or beneath it")
        for each in beneath:
            found.setdefault(os.path.realpath(each), each)
    return list(found.values())


def _is_a_run(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in _OF_A_RUN)


def _beneath(top: Path) -> Iterator[Path]:
    """A run that is passed over may be the one that failed, so a folder that cannot be listed is refused."""

    def refuse(error: OSError) -> None:
        raise UsageError(f"{error.filename}: {error.strerror}")

    for folder, subfolders, files in os.walk(top, onerror=refuse):
        for name in filter(_MISPLACED.fullmatch, files):
            if name.partition(".")[0] not in subfolders:
                raise UsageError(
                    f"{Path(folder, name)}: each run must be a folder of its own; unpack, move or remove this"
                )
        if is_a_run := not _OF_A_RUN.isdisjoint(files):
            yield Path(folder, RECEIPT_NAME)
        for link in filter(Path.is_symlink, (Path(folder, name) for name in subfolders)):
            if _is_a_run(link):
                yield link / RECEIPT_NAME
            elif not (is_a_run or _is_a_run(top) or link.resolve().is_relative_to(top.resolve())):
                raise UsageError(f"{link}: a link to a folder that is not a run; remove it, and name that folder")


def repeated_keys(content: bytes) -> list[str]:
    """Readers of JSON differ in which value they take for such a key, so the file would say two things."""
    repeated: set[str] = set()

    def note(pairs: list[tuple[str, object]]) -> None:
        if len(dict(pairs)) < len(pairs):
            repeated.update(key for key, times in Counter(key for key, _ in pairs).items() if times > 1)

    json.loads(content, object_pairs_hook=note, parse_int=str)
    return sorted(repeated)


def read(path: Path) -> Receipt:
    path = locate(path)
    return parse(path, read_limited(path, MAX_RECEIPT_BYTES))


def parse(path: Path, content: bytes) -> Receipt:
    try:
        if (found := msgspec.json.decode(content, type=_Header).format) != FORMAT:
            raise UsageError(f"{path}: receipt format {found}, but this release reads {FORMAT}; upgrade sandproof")
        return msgspec.json.decode(content, type=Receipt)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(f"{path}: not a sandproof receipt: {error}") from None
