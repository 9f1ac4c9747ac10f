"""`verify` and `sign`: no change to a run's folder goes unnoticed."""

import base64
import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

import release
from release import ORPHAN, forged, key_pair, openssl, unsigned, variant
from sandproof.errors import UsageError
from sandproof.receipt import consistency, keys, store, verification
from support import REPOSITORY, receipt, sandproof

VERDICTS = ["pass", "fail", "inconclusive", "error", "not-applicable", "not-promised"]


@pytest.fixture(autouse=True)
def stored(own_folder):
    release.unpack()


def problems(folder, *trusted):
    return "\n".join(verification.examine(Path(folder, "receipt.json"), list(map(keys.public, trusted))).problems)


def scenario(document, scenario_id=ORPHAN):
    return next(each for each in document["scenarios"] if each["id"] == scenario_id)


@pytest.mark.parametrize(("folder", "verdict", "gate_status"), [("kept", "conforms", 0), ("broken", "violates", 1)])
def test_format_1_is_still_read(folder, verdict, gate_status):
    jsonschema.validate(receipt(folder), json.loads((REPOSITORY / "reports/receipt.schema.json").read_bytes()))
    assert f"It records {verdict}" in sandproof("verify", folder, "--key", "signer.pub", status=0).stdout
    sandproof("gate", folder, status=gate_status)


def test_receipt_of_a_later_suite_verifies_and_passes():
    def from_the_future(document):
        document["scenarios"].append(scenario(document) | {"id": "gpu.reset", "promise": "gpu", "novelty": 1})
        document["scenarios"][-1]["tasks"][0] |= {"claimed": {"ending": "evicted"}, "request": {"protocol": 2}}
        suite = document["suite"]
        suite["scenarios"].append("gpu.reset")
        suite["sha256"] = consistency.suite_digest(suite["sources"], suite["scenarios"])
        document["options"]["profiles"], suite["profiles"] = ["studio"], {"studio": ["gpu"]}
        document["required"].append("gpu")
        document["promises"]["gpu"] = "pass"
        del document["promises"]["watchdog"]

    sandproof("gate", forged("kept", "later", from_the_future), status=0)
    sandproof("report", "later", status=0)
    assert "| gpu |" in Path("later/sandproof-report.md").read_text()


def tamper(random, document):
    """One random change to a verdict, a check or the list of scenarios."""
    target = random.choice([each for each in document["scenarios"] if each["checks"]])
    match random.choice(["verdict", "promise", "run", "check", "drop check", "drop scenario"]):
        case "verdict":
            target["verdict"] = random.choice([each for each in VERDICTS if each != target["verdict"]])
        case "promise":
            document["promises"]["cleanup"] = "pass"
        case "run":
            document["verdict"] = random.choice(["conforms", "undecided"])
        case "check":
            check = random.choice(target["checks"] + target["control"])
            check[random.choice(sorted(check))] = random.choice([["other"], "other", -1.5])
        case "drop check":
            target["checks"].pop(random.randrange(len(target["checks"])))
        case "drop scenario":
            document["scenarios"].remove(target)


def is_refused(trusted):
    try:
        return bool(verification.examine(Path("broken/receipt.json"), trusted).problems)
    except verification.Altered:
        return True


property_test = settings(max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck))


@seed(6)
@property_test
@given(st.integers(0, 2**32))
def test_any_change_to_a_signed_run_is_caught(number):
    chance, trusted = random.Random(number), [keys.public(Path("signer.pub"))]
    path = chance.choice([Path("broken/receipt.json"), *Path("broken/evidence").iterdir()])
    original = path.read_bytes()
    if path.suffix == ".json" and chance.random() < 0.7:
        document = json.loads(original)
        assert store.as_json(document) == original  # or the layout alone would give the change away
        tamper(chance, document)
        changed = store.as_json(document)
    else:
        changed = bytearray(original)
        changed[chance.randrange(len(changed))] ^= chance.randrange(1, 256)
    assert not is_refused(trusted)
    path.write_bytes(changed)
    try:
        assert is_refused(trusted)
    finally:
        path.write_bytes(original)


@seed(6)
@property_test
@given(st.data())
def test_verdicts_edited_to_pass_are_caught_with_no_key(data):
    document = receipt("broken")
    not_passed = [each["id"] for each in document["scenarios"] if each["verdict"] != "pass"]
    edited = data.draw(st.sets(st.sampled_from(not_passed), min_size=1))
    for scenario_id in edited:
        scenario(document, scenario_id)["verdict"] = "pass"
    if data.draw(st.booleans()):
        document["verdict"], document["promises"]["cleanup"] = "conforms", "pass"
    found = list(consistency.contradictions(store.parse(Path("edited"), json.dumps(document).encode())))
    assert all(any(line.startswith(f"{each} is recorded as pass") for line in found) for each in edited)


def cleanup_records(document):
    return [each for each in document["scenarios"] if each["promise"] == "cleanup"]


def blank(document):
    for each in cleanup_records(document):
        each.update(verdict="not-promised", checks=[], control=[], tasks=[], launches=0)


def drop(document):
    document["scenarios"] = [each for each in document["scenarios"] if each["verdict"] != "fail"]


def drop_from_the_suite_too(document):
    drop(document)
    document["suite"]["scenarios"] = [each["id"] for each in document["scenarios"]]


def refile(document):
    for each in cleanup_records(document):
        each["promise"] = "audit"


def relabel(document):
    for each in cleanup_records(document):
        each["verdict"] = "not-promised"


@pytest.mark.parametrize(
    ("edit", "told"),
    [
        (drop, f"{ORPHAN} is missing from the receipt"),
        (drop_from_the_suite_too, "does not match the suite's digest"),
        (blank, f"{ORPHAN} was to be run"),
        (relabel, "not-promised, but it was run"),
        (refile, "recorded under the promise audit"),
        (lambda it: it.update(scenarios=[]), "is missing from the receipt"),
        (lambda it: it.update(required=["works"]), "require cleanup, but it is missing from `required`"),
        (lambda it: it.update(required=[]), "require works"),
        (lambda it: it["scenarios"].append(scenario(it)), "listed more than once"),
        (lambda it: it["promises"].pop("cleanup"), "cleanup is recorded as missing"),
        (lambda it: it["options"].update(promises=["cleanup"]), "not marked partial"),
        (lambda it: it.update(interrupted=True), "not marked partial"),
        (lambda it: it["options"].update(shard=[2, 1]), "no shard 2/1"),
        (lambda it: it["options"].update(shard=[1, 2]), "is not of this run"),
        (lambda it: it["options"].update(profiles=["agent"]), "what its profile agent requires"),
        (lambda it: scenario(it).update(verdict="pass", checks=[]), "its checks give error"),
        (lambda it: scenario(it)["checks"][0].update(relation="in", expected=1), "cannot be compared"),
        (lambda it: scenario(it, "cleanup.timeout").update(cause="platform"), "recorded with the cause platform"),
        (lambda it: it.update(evidence={}), "for which the receipt has no digest"),
    ],
)
def test_ways_to_hide_a_failure_are_named(edit, told):
    assert told in problems(forged("broken", "edited", edit))
    decided = release.decide("edited", rules=release.waiver(check="any"))
    assert decided.outcome == "rejected"


def test_a_narrowed_receipt_cannot_lose_its_requirement_or_its_scenarios():
    assert not problems(variant("broken", "narrow", release.narrowed))
    assert "require cleanup" in problems(forged("narrow", "a", lambda it: it.update(required=[])))
    assert "was to be run" in problems(forged("narrow", "b", blank))


def test_the_command_says_what_does_not_match():
    [evidence] = Path("kept/evidence").iterdir()
    evidence.write_bytes(b"other")
    assert f"evidence/{evidence.name} was changed" in sandproof("verify", "kept", status=1).stdout
    assert "Nothing was signed" in sandproof("sign", "kept", "--key", key_pair()[0], status=1).stdout
    evidence.unlink()
    assert "No such file" in problems("kept")


def test_signature_must_be_there_and_by_that_key_and_on_that_receipt():
    _, other = key_pair()
    assert "not signed with a trusted key" in sandproof("verify", "kept", "--key", other, status=1).stdout
    sandproof("verify", "kept", "--key", other, "--key", "signer.pub", status=0)
    assert "is not signed" in problems(unsigned("kept", "bare"), Path("signer.pub"))

    envelope = Path("kept/receipt.dsse.json")
    genuine, swapped = json.loads(envelope.read_bytes()), json.loads(Path("broken/receipt.dsse.json").read_bytes())
    for content, told in [
        (swapped, "not the one that was signed"),
        (swapped | {"payload": genuine["payload"]}, "does not match the statement"),
        (genuine | {"signatures": []}, "not signed with a trusted key"),
        (genuine | {"payloadType": "text/plain"}, "another kind of statement"),
        (genuine | {"signatures": [7]}, "not a DSSE envelope"),
        ([], "not a DSSE envelope"),
    ]:
        envelope.write_text(json.dumps(content))
        assert told in problems("kept", Path("signer.pub"))


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("genpkey -algorithm ed25519", ""),
        ("ecparam -name prime256v1 -genkey", "-digest sha256"),
        ("genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-384", "-digest sha384"),
        ("genrsa -traditional 2048", "-digest sha256 -pkeyopt rsa_padding_mode:pss"),
    ],
)
def test_signature_verifies_with_openssl_alone(command, options):
    private, public = key_pair(command=command)
    sandproof("sign", "kept", "--key", private, status=0)
    assert not problems("kept", public) and not problems("kept", private)

    envelope = json.loads(Path("kept/receipt.dsse.json").read_bytes())
    payload, kind = base64.b64decode(envelope["payload"]), envelope["payloadType"].encode()
    Path("message").write_bytes(b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload))
    Path("sig").write_bytes(base64.b64decode(envelope["signatures"][0]["sig"]))
    openssl(
        "pkeyutl",
        "-verify",
        "-pubin",
        "-inkey",
        public,
        "-rawin",
        "-in",
        "message",
        "-sigfile",
        "sig",
        *options.split(),
    )
    assert openssl("dgst", "-sha256", "-r", "kept/receipt.json").split()[0] in payload.decode()


def test_statement_names_the_build_and_passes_only_a_whole_conforming_run():
    variant("kept", "runs/whole", release.setting("sandbox.subject", {"dist": "ab" * 32}))
    variant("kept", "runs/shard", release.shard(1, 2))
    variant("kept", "runs/narrow", release.narrowed)
    variant("kept", "runs/open", release.with_check("witness", "inconclusive"))
    sandproof("sign", "runs", env={"SANDPROOF_SIGNING_KEY": key_pair()[0].read_text()}, status=0)
    statements = {
        path.parent.name: json.loads(base64.b64decode(json.loads(path.read_bytes())["payload"]))
        for path in Path("runs").glob("*/receipt.dsse.json")
    }
    results = {name: each["predicate"]["result"] for name, each in statements.items()}
    assert results == {"whole": "PASSED", "shard": "WARNED", "narrow": "WARNED", "open": "FAILED"}
    whole = statements["whole"]
    assert whole["_type"] == "https://in-toto.io/Statement/v1"
    assert whole["predicateType"] == "https://in-toto.io/attestation/test-result/v0.1"
    assert whole["subject"] == [{"name": "dist", "digest": {"sha256": "ab" * 32}}]
    assert [each["name"] for each in statements["shard"]["subject"]] == list(receipt("kept")["sandbox"]["programs"])


def test_bad_keys_are_refused_in_a_line(monkeypatch):
    private, public = key_pair()
    openssl("pkey", "-in", private, "-aes256", "-passout", "pass:open sesame", "-out", "locked.pem")
    for path, told in [
        (None, "give a private key"),
        (public, "this is a public key"),
        (Path("locked.pem"), "SANDPROOF_KEY_PASSWORD"),
        (Path("kept/receipt.json"), "not an Ed25519"),
        (key_pair("curve", "ecparam -name secp256k1 -genkey")[0], "not an Ed25519"),
        (key_pair("weak", "genrsa 1024")[0], "2048 bits"),
    ]:
        with pytest.raises(UsageError, match=told):
            keys.signer(path)
    monkeypatch.setenv("SANDPROOF_KEY_PASSWORD", "open sesame")
    assert keys.signer(Path("locked.pem")).public_key == keys.public(public)


@pytest.mark.parametrize(
    ("command", "spoil", "told"),
    [
        ("verify", lambda path: os.truncate(path, 5000), "truncated"),
        ("gate", lambda path: path.write_text('{"name": "left-pad"}'), "not a sandproof receipt"),
        ("report", lambda path: path.write_text('{"format": 2}'), "upgrade sandproof"),
        ("verify", lambda path: os.truncate(path, 2**33), "limit of 64 MiB"),
        ("gate", lambda path: path.write_text('{"format": 1, "x":' + "[" * 10**5), "not a sandproof receipt"),
        ("report", lambda path: path.unlink() or os.mkfifo(path), "not a regular file"),
        ("gate", Path.unlink, "No such file"),
        ("gate", lambda path: shutil.rmtree("kept") or os.mkdir("kept"), "no receipt.json in this folder"),
    ],
)
def test_unreadable_receipt_is_refused_in_a_line(command, spoil, told):
    spoil(Path("kept/receipt.json"))
    [line] = sandproof(command, "kept", status=2).stderr.splitlines()
    assert told in line


def test_signed_receipt_that_no_longer_reads_is_failed_evidence():
    os.truncate("kept/receipt.json", 5000)
    assert "not the one that was signed" in sandproof("verify", "kept", "--key", "signer.pub", status=1).stderr


@pytest.mark.parametrize("name", ["../signer.pub", "ABSOLUTE", "link", "up/signer.pub", "..\\signer.pub", "a\0b"])
def test_evidence_paths_cannot_lead_out(name):
    outside = Path("signer.pub").absolute()
    right_digest = openssl("dgst", "-sha256", "-r", outside).split()[0]
    name = name.replace("ABSOLUTE", str(outside))
    folder = forged("kept", "edited", lambda it: it["evidence"].update({name: right_digest}))
    (folder / "link").symlink_to(outside)
    (folder / "up").symlink_to(outside.parent)
    assert "leads out of the folder, and was not read" in problems(folder)


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], "pytest cryptography jinja2 msgspec sandproof.gate sandproof.system"),
        (
            ["report", "bare"],
            "pytest cryptography sandproof.harness sandproof.system sandproof.adapter sandproof.catalogue",
        ),
        (["gate", "kept"], "pytest jinja2 sandproof.harness sandproof.system sandproof.adapter sandproof.catalogue"),
    ],
)
def test_commands_load_only_what_they_need(arguments, unwanted):
    unsigned("kept", "bare")
    command = [sys.executable, "-X", "importtime", "-m", "sandproof", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "sandproof.cli" in loaded and not loaded & set(unwanted.split())
