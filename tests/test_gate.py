"""`gate`: only whole, fresh evidence about the right build lets a release through."""

import gc
import hashlib
import json
import re
from pathlib import Path

import jsonschema
import pytest

import release
import support
from release import (
    NOW,
    ORPHAN,
    decide,
    expect,
    failing,
    policy_file,
    setting,
    shard,
    shards,
    variant,
    waiver,
    with_check,
)
from sandproof import catalogue
from sandproof.errors import UsageError
from sandproof.gate import policy
from sandproof.receipt import consistency
from sandproof.receipt.model import Receipt
from support import REPOSITORY, receipt, sandproof

OTHER_DIGEST = "ab" * 32


@pytest.fixture(autouse=True)
def stored(own_folder):
    release.unpack()


def test_three_real_shards_split_the_catalogue_and_merge_into_the_verdicts_of_one_run():
    adapter = support.adapter(command=["{command}"], promises=["env"], lacks=["read-only-mode"])
    sandproof("run", adapter, "--seed", 0, "--out", "whole", "-n", 2, status=1)
    for index in (1, 2, 3):
        sandproof("run", adapter, "--shard", f"{index}/3", "--out", f"shards/{index}", "-n", 0)
    parts = [receipt(f"shards/{index}") for index in (1, 2, 3)]
    assert {(part["partial"], part["seed"]) for part in parts} == {(False, 0)}
    assert sorted(each["id"] for part in parts for each in part["scenarios"]) == sorted(catalogue.load())

    sandproof("gate", "shards", status=1)
    decided = json.loads(Path("shards/sandproof-decision.json").read_bytes())
    [cell] = decided["cells"]
    assert (cell["scenarios"], cell["promises"]) == (support.verdicts("whole"), receipt("whole")["promises"])
    assert {"pass", "fail"} <= set(cell["scenarios"].values())
    assert [each["kind"] for each in decided["problems"]] == ["broken"]
    assert "No verdict changed" in sandproof("diff", "whole", "shards", status=0).stdout


def test_every_shard_must_be_there():
    first, second, third = shards()
    expect(decide(first, second, third), "conforms")
    assert "Shard 2/3 is missing" in sandproof("gate", first, third, first, status=3).stdout
    assert Path("reports/combined/sandproof-decision.json").exists()
    expect(decide("kept", first), "undecided", "Shard 2/3, 3/3 is missing")
    expect(decide(variant("kept", "one", shard(1, 999_999))), "undecided", "and 999992 more is missing")


@pytest.mark.parametrize(
    "difference",
    [
        setting("seed", 2),
        setting("sandbox.version", "2"),
        setting("ci.commit", "decade"),
        setting("sandbox.subject", {"dist": OTHER_DIGEST}),
        setting("sandbox.adapter_sha256", OTHER_DIGEST),
        setting("host.privilege", "user"),
        setting("host.kernel", "5.15"),
    ],
)
def test_a_shard_of_another_run_does_not_fill_the_gap(difference):
    folders = [*shards()[:2], variant("kept", "other", difference, shard(3, 3))]
    expect(decide(*folders), "undecided")
    expect(decide(*folders, rules='[[cell]]\nname = "example"'), "undecided")


def test_a_named_cell_may_span_kernels_but_not_builds():
    named = setting("options.cell", "ci")
    first, second, _ = shards(named)
    expect(decide(first, second, variant("kept", "a", named, setting("host.kernel", "5.15"), shard(3, 3))), "conforms")
    rebuilt = variant("kept", "b", named, setting("sandbox.subject", {"dist": OTHER_DIGEST}), shard(3, 3))
    expect(decide(first, second, rebuilt), "undecided", "they differ in build")


@pytest.mark.parametrize(("edit", "outcome"), [(failing(), "violates"), (with_check("x", "inconclusive"), "undecided")])
def test_nothing_is_retried_into_a_pass(edit, outcome):
    first_try = variant("kept", "first-try", edit)
    expect(decide(first_try, "kept"), outcome)
    expect(decide("kept", first_try), outcome)


def test_shards_of_two_launchers_do_not_merge_under_one_subject():
    common = [setting("options.cell", "ci"), setting("sandbox.subject", {"dist": "cd" * 32})]
    first, second, _ = shards(*common)
    programs = receipt("kept")["sandbox"]["programs"]

    def third(name, more):
        return variant("kept", name, *common, setting("sandbox.programs", programs | more), shard(3, 3))

    expect(decide(first, second, third("a", {"/job/launch.sh": OTHER_DIGEST})), "undecided", "they differ in launcher")
    expect(decide(first, second, third("b", {"/etc/resolv.conf": OTHER_DIGEST})), "conforms")


def test_cells_are_of_one_commit_unless_the_policy_says_otherwise():
    a, b, local = (
        variant("kept", name, setting("options.cell", name), setting("ci", ci))
        for name, ci in {"a": {"commit": "aaa"}, "b": {"commit": "bbb"}, "local": {}}.items()
    )
    expect(decide(a, b), "undecided", "different CI commits: aaa in a/receipt.json, bbb in b")
    expect(decide(a, local), "undecided", "none in local")
    expect(decide(a, b, rules="allow_mixed_commits = true"), "conforms")
    one_pinned = '[[cell]]\nname = "a"\ncommit = "aaa"\n[[cell]]\nname = "b"\n'
    expect(decide(a, b, rules=one_pinned), "undecided", "different CI commits")
    expect(decide(a, b, rules=one_pinned + 'commit = "bbb"'), "conforms")


def test_a_gate_in_ci_refuses_the_receipts_of_another_commit():
    run = variant("kept", "run", setting("ci.commit", "aaa"))
    assert "this CI job is of bbb" in sandproof("gate", run, status=3, env={"GITHUB_SHA": "bbb"}).stdout
    sandproof("gate", run, status=0, env={"GITHUB_SHA": "aaa"})
    sandproof("gate", run, "--policy", policy_file('commit = "aaa"'), status=0, env={"GITHUB_SHA": "bbb"})


@pytest.mark.parametrize("name", ["receipt (1).json", "receipt-arm.json", "receipt-2.tgz"])
def test_a_misplaced_receipt_is_not_passed_over(name):
    Path("kept", name).write_bytes(Path("broken/receipt.json").read_bytes())
    with pytest.raises(UsageError, match="a folder of its own"):
        decide("kept")


def test_diff_does_not_say_yes_to_a_failing_new_cell_or_an_incomplete_run():
    for folder in ("old/a", "new/a"):
        variant("kept", folder, setting("options.cell", "a"))
    variant("kept", "new/b", setting("options.cell", "b"), failing())
    assert f"REGRESSION {ORPHAN} on b" in sandproof("diff", "old", "new", status=1).stdout
    variant("kept", "rebuilt", setting("partial", True), setting("interrupted", True), setting("changed", ["box"]))
    assert "The build changed" in sandproof("diff", "kept", "rebuilt", status=3).stdout


def test_a_later_attempt_needs_the_earlier_ones():
    def attempt(number, *edits, run="7"):
        return variant(
            "kept", f"{run}-{number}-{len(edits)}", setting("ci", {"run": run, "attempt": str(number)}), *edits
        )

    first, second, third = attempt(1), attempt(2), attempt(3)
    expect(decide(second), "undecided", "attempt 1 has no receipt")
    expect(decide(first, third), "undecided", "attempt 2 has no receipt")
    expect(decide(attempt(1, run="6"), second), "undecided", "attempt 1 has no receipt")
    expect(decide(attempt(1, shard(1, 2)), attempt(2, shard(2, 2))), "undecided", "attempt 1 has no receipt")
    expect(decide(first, second, third), "conforms")
    others = [variant(each, f"other-{each}", setting("options.cell", "other")) for each in (first, second)]
    expect(decide(first, third, *others), "conforms")
    expect(decide(third, *others), "undecided", "attempt 1 has no receipt")
    expect(decide(third, rules="allow_missing_attempts = true"), "conforms")


def test_a_verdict_counts_only_for_the_promises_that_it_covered():
    """Under `--survey`, this sandbox is not held to `loopback` while it is broken, and so seems to fail closed."""
    Path("box.sh").write_text(
        'bwrap --ro-bind / / --unshare-net true 2>/dev/null && exec bwrap --unshare-net "$@"\nexec bwrap "$@"\n'
    )
    flags = ["--ro-bind", "/", "/", "--dev", "/dev", "--bind", "{workspace}", "{workspace}", "--unshare-user"]
    box = support.adapter(
        command=["sh", "box.sh", *flags, "{command}"], promises=["write"], needs=["bwrap"], lacks=["read-only-mode"]
    )
    refused = "fail-closed.kernel-refuses"
    sandproof("run", box, "--survey", *support.only(refused, "loopback.tcp"), "--out", "survey", "-n", 0)
    assert support.verdicts("survey") == {refused: "pass", "loopback.tcp": "pass"}

    def counted(*promises):
        return decide("survey", rules=f"promises = {json.dumps(promises)}").cells[0].findings[refused]

    assert counted("write", "fail-closed").verdict == "pass"
    assert counted("loopback", "fail-closed").verdict == "inconclusive"
    assert "promises loopback" in counted("loopback", "fail-closed").objections[0]


def test_a_survey_that_does_not_say_what_it_covered_counts_for_one_promise_at_a_time():
    surveyed = [setting("sandbox.promises", []), setting("required", ["works"]), setting("options.survey", True)]
    decided = decide(variant("kept", "old", *surveyed), rules='promises = ["cleanup", "wall"]')
    assert decided.cells[0].findings[ORPHAN].verdict == "inconclusive"


def test_no_whole_receipt_is_kept():
    runs = [variant("kept", f"runs/{number}", setting("options.cell", str(number))) for number in range(3)]
    decided = decide(*runs)
    gc.unfreeze()
    assert decided.outcome == "conforms"
    assert not any(isinstance(each, Receipt) and each.scenarios for each in gc.get_objects())


def test_a_linked_run_is_not_passed_over():
    variant("kept", "runs/good")
    Path("runs/linked").symlink_to(variant("kept", "bad", failing()).absolute())
    expect(decide("runs"), "violates")


def test_a_receipt_at_the_top_does_not_hide_those_beneath():
    variant("kept", "runs")
    variant("kept", "runs/first-try", failing())
    expect(decide("runs"), "violates")
    expect(decide("runs/receipt.json"), "conforms")
    sandproof("diff", "kept", "runs", status=1)


def test_a_linked_folder_of_runs_is_not_passed_over():
    variant("kept", "runs/good")
    Path("runs/more").symlink_to(variant("kept", "elsewhere/bad", failing()).parent.absolute())
    with pytest.raises(UsageError, match="a link to a folder"):
        decide("runs")


def test_partial_runs_never_pass():
    expect(decide(variant("kept", "narrow", release.narrowed)), "undecided", "narrowed")
    expect(decide("kept", "narrow"), "undecided", "narrowed")
    cut = variant("kept", "cut", setting("partial", True), setting("interrupted", True))
    expect(decide(cut), "undecided", "interrupted")


def test_a_promise_needs_a_pass_once_shards_are_merged():
    def promising_more(receipt):
        receipt.sandbox.promises.append("audit")
        receipt.required.append("audit")
        release.not_run(lambda each: each.promise == "audit")(receipt)

    folders = shards(promising_more)
    assert {receipt(folder)["verdict"] for folder in folders} == {"conforms"}
    expect(decide(*folders), "undecided", "not shown to keep audit")
    assert receipt(variant("kept", "all-in-one", promising_more, shard(1, 1)))["verdict"] == "undecided"


def test_the_policy_requires_what_the_run_did_not():
    surveyed = [setting("sandbox.promises", []), setting("required", ["works"]), setting("options.survey", True)]
    expect(decide(variant("kept", "good", *surveyed)), "undecided", "Nothing beyond `works`")
    expect(decide("good", rules='promises = ["cleanup"]'), "conforms")
    expect(decide(variant("broken", "bad", *surveyed), rules='promises = ["cleanup"]'), "violates")
    expect(decide("kept", rules='profile = "agent"'), "undecided", "Required, but in no receipt: write.")


@pytest.mark.parametrize("scope", ["", '[[cell]]\nname = "example"\n'])
def test_pins(scope):
    run = variant("kept", "run", setting("ci.commit", "c0ffee"), setting("options.slow", 2))
    written = receipt(run)
    [build] = written["sandbox"]["programs"].values()
    for key, right, wrong in [
        ("sandbox", "example", "other"),
        ("os", "Linux", "windows"),
        ("machine", "x86_64", "aarch64"),
        ("privilege", "root", "user"),
        ("backend", "example", "gvisor"),
        ("subject", f"sha256:{build}", [build, OTHER_DIGEST]),
        ("adapter_sha256", written["sandbox"]["adapter_sha256"], OTHER_DIGEST),
        ("launcher", [f"sha256:{build}"], OTHER_DIGEST),
        ("commit", "c0ffee", "decade"),
        ("suite", written["suite"]["sha256"], OTHER_DIGEST),
        ("suite", "0.1.0", "0.2.0"),
        ("max_slow", 2, 1.5),
        ("min_examples", 10, 11),
        ("max_age_days", 7, 6),
        ("refuse_untested", ["host"], ["adapter"]),
    ]:
        expect(decide(run, rules=f"{scope}{key} = {json.dumps(right)}"), "conforms")
        expect(decide(run, rules=f"{scope}{key} = {json.dumps(wrong)}"), "undecided")
    expect(decide(run, rules=f"{scope}max_age_days = 7", at="2026-01-01T00:00Z"), "undecided", "after the time")


def test_a_pinned_suite_catches_even_a_thorough_omission():
    def omit(receipt):
        receipt.scenarios.remove(release.record(receipt))
        receipt.suite.scenarios.remove(ORPHAN)
        receipt.suite.sha256 = consistency.suite_digest(receipt.suite.sources, receipt.suite.scenarios)

    pinned = f'suite = "{receipt("kept")["suite"]["sha256"]}"'
    expect(decide(variant("kept", "short", failing(), omit), rules=pinned), "undecided", "Its suite is")


def test_backend_is_what_the_launcher_claimed_for_every_healthy_task():
    def claiming(*backends):
        def edit(receipt):
            for scenario_id, backend in zip((ORPHAN, "works.threads"), backends, strict=False):
                release.record(receipt, scenario_id).tasks[0].claimed = {"ending": "exited", "backend": backend}

        return edit

    expect(decide(variant("kept", "a", claiming("jail")), rules='backend = "jail"'), "conforms")
    expect(decide(variant("kept", "b", claiming("jail", "none")), rules='backend = "jail"'), "undecided", "is none")


def test_each_cell_needs_receipts_of_its_own():
    matrix = '[[cell]]\nname = "tux"\nos = "linux"\n[[cell]]\nname = "win"\nos = "windows"\n'
    expect(decide("kept", rules=matrix), "undecided", "win: There is no receipt")
    expect(decide("kept", variant("kept", "win", setting("host.os", "windows")), rules=matrix), "conforms")
    mislabelled = variant("kept", "fake", setting("options.cell", "win"))
    expect(decide("kept", mislabelled, rules=matrix), "undecided", "Its os is linux")
    expect(decide("kept", rules=matrix.replace("windows", "linux")), "undecided", "or more than one")
    expect(decide("kept", rules='[[cell]]\nname = "win"'), "undecided", "fits no cell")
    stray = variant("kept", "stray", failing(), setting("options.cell", "bsd"))
    expect(decide("kept", "win", stray, rules=matrix), "violates", "fits no cell")


def test_a_policy_can_pin_the_privilege_that_windows_records():
    run = variant("kept", "run", setting("host.os", "windows"), setting("host.privilege", "administrator"))
    expect(decide(run, rules='privilege = "administrator"'), "conforms")
    expect(decide(run, rules='privilege = "user"'), "undecided", "Its privilege is administrator")


def test_wine_counts_only_where_a_policy_allows_it():
    run = variant("kept", "run", setting("host.os", "windows"), setting("host.wine", "8.0"))
    cell = '[[cell]]\nname = "win"\nos = "windows"\n'
    expect(decide(run), "undecided", "under Wine")
    expect(decide(run, rules=cell), "undecided", "under Wine")
    expect(decide(run, rules=cell + "allow_wine = true"), "conforms")


def test_trusted_keys():
    release.key_pair("other")
    expect(decide("kept", rules='keys = ["other.pub", "signer.pub"]'), "conforms")
    expect(decide("kept", rules='keys = ["other.pub"]'), "rejected", "not signed with a trusted key")
    expect(decide(release.unsigned("kept", "bare"), rules='keys = ["signer.pub"]'), "rejected", "is not signed")


def test_decision_binds_its_inputs_and_can_be_repeated():
    Path("known.toml").write_text(waiver(expires="2027-01-31"))
    run, rules = variant("kept", "run", failing()), policy_file('waivers = "known.toml"')
    assert "accepted with waivers" in sandproof("gate", run, "--policy", rules, "--at", NOW, status=0).stdout
    first = Path("run/sandproof-decision.json").read_bytes()
    decided = json.loads(first)
    jsonschema.validate(decided, json.loads((REPOSITORY / "reports/decision.schema.json").read_bytes()))
    bound = decided["policy_files"] | {each["path"]: each["sha256"] for each in decided["cells"][0]["receipts"]}
    names = ["policy.toml", "known.toml", "run/receipt.json"]
    assert bound == {name: hashlib.sha256(Path(name).read_bytes()).hexdigest() for name in names}
    assert (decided["cells"][0]["waived"], decided["cells"][0]["scenarios"][ORPHAN]) == ([ORPHAN], "fail")

    sandproof("gate", run, "--policy", rules, "--at", "2027-02-01", status=1)
    sandproof("gate", run, "--policy", rules, "--at", decided["at"], "--out", "again", status=0)
    assert Path("again/sandproof-decision.json").read_bytes() == first
    assert "--at takes a time" in sandproof("gate", run, "--at", "yesterday", status=2).stderr


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('profil = "agent"', "did you mean 'profile'"),
        ('profile = "agnet"', "did you mean 'agent'"),
        ('[[cell]]\nname = "a"\npromises = ["clean"]', "did you mean 'cleanup'"),
        ('[[cell]]\nname = "a"\n[[cell]]\nname = "a"', "2 cells are named 'a'"),
        ('[[cell]]\nname = "a"\nkeys = ["signer.pub"]', "unknown `cell` key 'keys'"),
        ("# nothing", "the policy is empty"),
        ("keys = []", "length >= 1"),
        ('keys = ["gone.pub"]', "gone.pub: No such file"),
        ('subject = "v1.2"', "subject"),
        ("max_age_days = nan", "max_age_days"),
        (waiver(verdict="error"), "unknown `verdict` value 'error'"),
        (waiver(owner=" "), "not blank"),
        (waiver(expires="01/02/2027"), "expires"),
        (waiver().replace("expires", "#"), "missing key `expires`"),
    ],
)
def test_mistakes_in_a_policy_are_named(text, told):
    with pytest.raises(UsageError, match=re.escape(told)):
        policy.load(policy_file(text))


def test_a_second_policy_does_not_replace_the_first():
    rules = policy_file('os = "linux"')
    assert "--policy once" in sandproof("gate", "kept", "--policy", rules, "--policy", rules, status=2).stderr
