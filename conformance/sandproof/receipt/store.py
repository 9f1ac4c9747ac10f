"""Write and read a run's folder."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

import msgspec

from sandproof.errors import UsageError
from sandproof.inputs import read_limited
from sandproof.receipt.model import FORMAT, Receipt

RECEIPT_NAME = "receipt.json"
EVIDENCE_FOLDER = "evidence"
MAX_RECEIPT_BYTES = 64 * 1024 * 1024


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


def write(folder: Path, receipt: Receipt, evidence: Mapping[str, bytes]) -> None:
    for name, content in evidence.items():
        write_atomically(folder / name, content)
    write_atomically(folder / RECEIPT_NAME, msgspec.json.format(msgspec.json.encode(receipt), indent=1) + b"\n")
    for path in (folder / EVIDENCE_FOLDER).glob("*.bin"):
        # Only what an earlier run wrote: the folder is the user's.
        if re.fullmatch(r"[0-9a-f]{64}", path.stem) and f"{EVIDENCE_FOLDER}/{path.name}" not in evidence:
            path.unlink()


def locate(path: Path) -> Path:
    """A receipt may be named by its file or by its folder."""
    return path / RECEIPT_NAME if path.is_dir() else path


def read(path: Path) -> Receipt:
    path = locate(path)
    content = read_limited(path, MAX_RECEIPT_BYTES)
    try:
        if (found := msgspec.json.decode(content, type=_Header).format) != FORMAT:
            raise UsageError(f"{path}: receipt format {found}, but this release reads {FORMAT}; upgrade sandproof")
        return msgspec.json.decode(content, type=Receipt)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(f"{path}: not a sandproof receipt: {error}") from None
