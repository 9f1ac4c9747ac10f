"""Receipts for the tests of verify, gate, diff and report, made from two real runs that are kept for good.

receipts/format-1.tar.xz must never be made again: every later release has to read it. It holds two whole, signed
runs of a sandbox named "example" that promises `cleanup`: `kept` is bubblewrap, and `broken` is bubblewrap without
--die-with-parent. `signer.pub` is the public key.
"""

import datetime
import json
import shutil
import subprocess
from pathlib import Path

import msgspec

from sandproof.gate import decision, policy
from sandproof.receipt import store, verdicts
from support import REPOSITORY, need

ORPHAN = "cleanup.success-with-orphan"
SURVIVORS = "descendants alive after the ending"
NOW = "2027-01-01T00:00:00Z"


def unpack():
    subprocess.run(["tar", "-xJf", REPOSITORY / "tests/receipts/format-1.tar.xz", "--no-same-owner"], check=True)


def unsigned(source, name):
    shutil.copytree(source, name, ignore=shutil.ignore_patterns(store.SIGNATURE_NAME))
    return Path(name)


def forged(source, name, edit):
    """An unsigned copy, with `edit` done to its JSON and nothing else put right."""
    path = unsigned(source, name) / store.RECEIPT_NAME
    document = json.loads(path.read_bytes())
    edit(document)
    path.write_text(json.dumps(document))
    return Path(name)


def variant(source, name, *edits):
    """An unsigned copy, as an honest run with these differences would have written it."""
    receipt = store.read(unsigned(source, name))
    for edit in edits:
        edit(receipt)
    for record in receipt.scenarios:
        if record.verdict != "not-promised":
            judged = verdicts.of_scenario(record.checks, record.control)
            record.verdict, record.reason, record.cause = judged.verdict, judged.reason, judged.cause
            record.evidence = judged.evidence
    receipt.promises, receipt.verdict = verdicts.of_receipt(receipt)
    Path(name, store.RECEIPT_NAME).write_bytes(msgspec.json.encode(receipt))
    return Path(name)


def record(receipt, scenario_id=ORPHAN):
    return next(each for each in receipt.scenarios if each.id == scenario_id)


def failing(scenario_id=ORPHAN):
    def edit(receipt):
        own, failed = record(receipt, scenario_id), record(store.read(Path("broken")), scenario_id)
        own.checks, own.tasks = failed.checks, failed.tasks

    return edit


def with_check(name, otherwise, cause=None):
    def edit(receipt):
        checks = record(receipt).checks
        missed = {"observed": False, "relation": "==", "expected": True, "control": None, "sentence": f"No {name}."}
        checks.append(msgspec.structs.replace(checks[0], name=name, otherwise=otherwise, cause=cause, **missed))

    return edit


def shard(index, total):
    def edit(receipt):
        receipt.options.shard = (index, total)
        receipt.scenarios = receipt.scenarios[index - 1 :: total]

    return edit


def shards(*edits, total=3):
    return [variant("kept", f"shard-{n}", *edits, shard(n, total)) for n in range(1, total + 1)]


def setting(path, value):
    """`setting("host.os", "windows")`"""

    def edit(receipt):
        owner, _, key = path.rpartition(".")
        target = getattr(receipt, owner) if owner else receipt
        if isinstance(target, dict):
            target[key] = value
        else:
            setattr(target, key, value)

    return edit


def not_run(unwanted):
    def edit(receipt):
        for index, each in enumerate(receipt.scenarios):
            if unwanted(each):
                receipt.scenarios[index] = type(each)(
                    id=each.id, promise=each.promise, verdict="not-promised", reason=""
                )

    return edit


def narrowed(receipt):
    receipt.partial, receipt.options.promises, receipt.required = True, ["cleanup"], ["cleanup"]
    not_run(lambda each: each.promise != "cleanup")(receipt)


def waiver(**keys):
    keys = {
        "scenario": ORPHAN,
        "verdict": "fail",
        "reason": "Known.",
        "owner": "runtime",
        "expires": "2099-01-01",
    } | keys
    return "[[waiver]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def policy_file(text):
    Path("policy.toml").write_text(text, encoding="utf-8")
    return Path("policy.toml")


def decide(*folders, rules=None, at=NOW):
    loaded = policy.load(None if rules is None else policy_file(rules))
    return decision.decide(list(map(Path, folders)), loaded, datetime.datetime.fromisoformat(at))


def expect(decided, outcome, told=""):
    sentences = "\n".join(map(str, decided.problems))
    assert decided.outcome == outcome and told in sentences, sentences


def openssl(*arguments):
    return subprocess.run([need("openssl"), *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def key_pair(name="key", command="genpkey -algorithm ed25519"):
    tool, *options = command.split()
    openssl(tool, "-out", f"{name}.pem", *options)
    openssl("pkey", "-in", f"{name}.pem", "-pubout", "-out", f"{name}.pub")
    return Path(f"{name}.pem"), Path(f"{name}.pub")
