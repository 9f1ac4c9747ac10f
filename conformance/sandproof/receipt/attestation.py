"""A receipt's signature: an in-toto test result, in a DSSE envelope beside it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import Key, Signer

from sandproof.errors import UsageError
from sandproof.inputs import read_limited
from sandproof.receipt import store
from sandproof.receipt.model import Receipt

_PAYLOAD_TYPE = "application/vnd.in-toto+json"
_STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
_PREDICATE_TYPE = "https://in-toto.io/attestation/test-result/v0.1"
_MAX_ENVELOPE_BYTES = 4 * 1024 * 1024


class BadSignature(Exception):
    """Says in a sentence why an envelope does not vouch for its receipt."""


class _Resource(msgspec.Struct):
    name: str
    digest: dict[str, str]


class _TestResult(msgspec.Struct, rename="camel"):
    result: str
    configuration: list[_Resource]
    passed_tests: list[str]
    warned_tests: list[str]
    failed_tests: list[str]


class _Statement(msgspec.Struct, rename={"type": "_type", "predicate_type": "predicateType"}):
    type: str
    subject: list[_Resource]
    predicate_type: str
    predicate: _TestResult


def envelope(receipt: Receipt, sha256: str, signer: Signer) -> dict[str, Any]:
    signed = Envelope(msgspec.json.encode(_statement(receipt, sha256)), _PAYLOAD_TYPE, {})
    signed.sign(signer)
    return signed.to_dict()


def _statement(receipt: Receipt, sha256: str) -> _Statement:
    def resources(digests: dict[str, str]) -> list[_Resource]:
        return [_Resource(name, {"sha256": digest}) for name, digest in digests.items()]

    def tests(*wanted: str) -> list[str]:
        return [each.id for each in receipt.scenarios if each.verdict in wanted]

    # A reader who knows only in-toto must not take part of a run, or an undecided one, for a pass.
    is_whole = not (receipt.partial or receipt.sharded)
    result = "FAILED" if receipt.verdict != "conforms" else "PASSED" if is_whole else "WARNED"
    bound = {store.RECEIPT_NAME: sha256, "adapter": receipt.sandbox.adapter_sha256, "suite": receipt.suite.sha256}
    # in-toto's warned tests are ones that passed, which an inconclusive scenario did not.
    predicate = _TestResult(result, resources(bound), tests("pass"), [], tests("fail", "inconclusive", "error"))
    return _Statement(_STATEMENT_TYPE, resources(receipt.build), _PREDICATE_TYPE, predicate)


def check(path: Path, sha256: str, keys: Sequence[Key]) -> str | None:
    """The id of the key that signed the receipt of this digest. With no keys, only the binding is checked."""
    try:
        signed = Envelope.from_dict(json.loads(content := read_limited(path, _MAX_ENVELOPE_BYTES)))
        statement = msgspec.json.decode(signed.payload, type=_Statement)
        for key in (*store.repeated_keys(content), *store.repeated_keys(signed.payload)):
            raise BadSignature(f"{path.name} has the key '{key}' more than once in one object.")
    except UsageError as error:
        raise BadSignature(f"The signature cannot be read: {error}.") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, msgspec.DecodeError):
        raise BadSignature(f"{path.name} is not a DSSE envelope that holds a test result.") from None
    kinds = (signed.payload_type, statement.type, statement.predicate_type)
    if kinds != (_PAYLOAD_TYPE, _STATEMENT_TYPE, _PREDICATE_TYPE):
        raise BadSignature(f"{path.name} holds another kind of statement than an in-toto test result.")
    try:
        signers = signed.verify(list(keys), 1) if keys else {}
    except VerificationError:
        if any(key.keyid in signed.signatures for key in keys):
            raise BadSignature("The signature does not match the statement that it is on.") from None
        raise BadSignature("The receipt was not signed with a trusted key.") from None
    if _Resource(store.RECEIPT_NAME, {"sha256": sha256}) not in statement.predicate.configuration:
        raise BadSignature("The receipt is not the one that was signed: its SHA-256 differs from the statement's.")
    return next(iter(signers), None)
