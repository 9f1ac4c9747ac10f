"""`gate`, waivers and `diff`: only whole, fresh evidence about the right build lets a release through."""

import hashlib
import json
import re
from pathlib import Path

import jsonschema
import pytest

import release
import support
from release import NOW, ORPHAN, SURVIVORS, decide, failing, policy_file, setting, shard, variant, waiver, with_check
from sandproof.errors import UsageError
from sandproof.gate import policy
from sandproof.receipt import consistency
from support import REPOSITORY, receipt, sandproof

OTHER_DIGEST = "ab" * 32


@pytest.fixture(autouse=True)
def stored(own_folder):
    release.unpack()


def expect(decided, outcome, told=""):
    sentences = "\n".join(map(str, decided.problems))
    assert decided.outcome == outcome and told in sentences, sentences


def shards(*edits, total=3):
    return [variant("kept", f"shard-{n}", *edits, shard(n, total)) for n in range(1, total + 1)]


def test_three_real_shards_merge_into_the_verdicts_of_one_run():
    adapter = support.adapter(command=["{command}"], promises=["env"], lacks=["read-only-mode"])
    sandproof("run", adapter, "--seed", 0, "--out", "whole", "-n", 2, status=1)
    for index in (1, 2, 3):
        sandproof("run", adapter, "--shard", f"{index}/3", "--out", f"shards/{index}", "-n", 0)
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


def test_a_linked_run_is_not_passed_over():
    variant("kept", "runs/good")
    Path("runs/linked").symlink_to(variant("kept", "bad", failing()).absolute())
    expect(decide("runs"), "violates")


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


@pytest.mark.parametrize(
    ("edits", "rules", "outcome", "told"),
    [
        ([failing()], waiver(), "accepted with waivers", ""),
        ([failing()], waiver(check=SURVIVORS, cell="exam*"), "accepted with waivers", ""),
        ([failing()], waiver(expires="2027-01-01"), "accepted with waivers", ""),
        ([failing()], waiver(expires="2026-12-31"), "violates", "expired on 2026-12-31"),
        ([failing()], waiver(verdict="inconclusive"), "violates", "it is for inconclusive"),
        ([failing()], waiver(check="stdout"), "violates", f"on the check '{SURVIVORS}'"),
        ([failing()], waiver(cell="windows"), "violates", "no cell is named windows"),
        ([failing()], waiver(scenario="cleanup.*"), "rejected", "covers what now passes"),
        ([failing(), with_check("new", "fail")], waiver(check=SURVIVORS), "violates", ""),
        ([failing(), with_check("end", "error")], waiver(check=SURVIVORS), "violates", ""),
        (
            [failing(), with_check("new", "fail")],
            waiver(check=SURVIVORS) + waiver(check="new"),
            "accepted with waivers",
            "",
        ),
        ([with_check("x", "inconclusive")], waiver(verdict="inconclusive"), "accepted with waivers", ""),
        ([with_check("x", "error")], waiver(verdict="inconclusive"), "rejected", "is error"),
        (
            [with_check("x", "not-applicable", "host")],
            'refuse_untested = ["host"]\n' + waiver(verdict="inconclusive"),
            "accepted with waivers",
            "",
        ),
        ([], waiver(), "rejected", f"now passes ({ORPHAN} on example)"),
        ([], waiver(intermittent=True), "conforms", ""),
        ([], waiver(intermittent=True, check="no such check"), "rejected", "matches nothing"),
        ([], waiver(intermittent=True, expires="2020-01-01"), "rejected", "expired"),
        ([], waiver(scenario="cleanup.typo", intermittent=True), "rejected", "no such scenario was run"),
        ([failing(), release.narrowed], waiver(), "undecided", "is partial"),
    ],
)
def test_waivers(edits, rules, outcome, told):
    expect(decide(variant("kept", "run", *edits), rules=rules), outcome, told)


def test_waivers_are_judged_once_shards_are_merged():
    folders = shards(failing())
    expect(decide(*folders, rules=waiver()), "accepted with waivers")
    without = decide(*(each for each in folders if ORPHAN not in support.scenarios(each)), rules=waiver())
    assert {problem.kind for problem in without.problems} == {"incomplete", "unproven"}


def test_a_waived_failure_does_not_hide_an_error_in_another_run():
    runs = variant("kept", "a", failing()), variant("kept", "b", with_check("end", "error"))
    expect(decide(*runs, rules=waiver()), "violates")


def test_waivers_of_a_run_change_its_status_alone_and_no_gate_counts_them():
    run = ["run", "unconfined", "--scenario", ORPHAN, "--out", "kept", "--waivers"]
    sandproof("report", "kept", status=0)
    sandproof("gate", "kept", status=0)
    Path("kept/notes.txt").write_text("mine")
    output = sandproof(*run, policy_file(waiver() + waiver(cell="another")), status=0).stdout
    assert "accepted with waivers" in output and f"FAIL {ORPHAN}" in output and "by runtime until 2099" in output
    assert (receipt("kept")["verdict"], support.verdicts("kept")) == ("violates", {ORPHAN: "fail"})
    # The signature, decision and reports of the receipt that was replaced are gone.
    assert {path.name for path in Path("kept").iterdir() if path.is_file()} == {"receipt.json", "notes.txt"}
    expect(decide("kept"), "violates")
    sandproof("report", "kept", "--format", "markdown", status=0)
    assert "own waiver, which no gate counts" in Path("kept/sandproof-report.md").read_text()
    assert "expired" in sandproof(*run, policy_file(waiver(expires="2020-01-01")), status=1).stdout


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


def test_diff():
    one = variant("kept", "one", failing())
    assert f"REGRESSION {ORPHAN}: pass -> fail" in sandproof("diff", "kept", one, status=1).stdout
    assert f"FIXED {ORPHAN}: fail -> pass" in sandproof("diff", one, "kept", status=0).stdout
    lost = variant("kept", "lost", with_check("x", "not-applicable", "adapter"))
    assert "pass -> not-applicable" in sandproof("diff", "kept", lost, status=1).stdout

    retreat = [setting("sandbox.promises", []), setting("required", ["works"])]
    less = variant("broken", "less", *retreat, release.not_run(lambda each: each.promise == "cleanup"))
    assert "DROPPED cleanup: no longer promised; it was fail" in sandproof("diff", "broken", less, status=1).stdout
    assert "NOT RUN works." in sandproof("diff", "kept", variant("kept", "narrow", release.narrowed), status=3).stdout
    forgery = release.forged("broken", "forgery", lambda it: it.update(verdict="conforms"))
    assert "NOT VERIFIED" in sandproof("diff", "broken", forgery, status=1).stdout


def test_diff_pairs_the_cells_of_two_matrices():
    for name in ("a", "b"):
        variant("kept", f"old/{name}", setting("options.cell", name))
    variant("kept", "new/b", failing(), setting("options.cell", "b"))
    output = sandproof("diff", "old", "new", status=1).stdout
    assert f"REGRESSION {ORPHAN} on b" in output and "NOT RUN the cell on a" in output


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


def test_an_earlier_time_does_not_revive_a_waiver():
    run = variant("kept", "run", failing())
    expect(decide(run, rules=waiver(expires="2020-01-01"), at="2019-01-01T00:00Z"), "violates", "expired")


def test_a_second_policy_does_not_replace_the_first():
    rules = policy_file('os = "linux"')
    assert "--policy once" in sandproof("gate", "kept", "--policy", rules, "--policy", rules, status=2).stderr
