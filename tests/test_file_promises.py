"""The file scenarios judge sandboxes of different builds by their effects."""

import json
import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings

from sandproof.testing import file_strategies, files
from support import REPOSITORY, SANDPROOF, adapter, only, receipt, sandproof, scenarios, verdicts

FIXTURES = REPOSITORY / "fixtures"
ONE_OF_EACH = [
    "write.readable-path",
    "metadata.times",
    "read.inside-workspace",
    "protect.parents",
    "transfer.collect-link",
    "transfer.stage-link",
]

# The whole host, read-only, with masks; and the workspace somewhere else.
DENY_LIST = """
name = "deny-list"
command = [
  "bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/mnt",
  { when = "workspace-write", args = ["--bind", "{workspace}", "/mnt/job"] },
  { when = "read-only", args = ["--ro-bind", "{workspace}", "/mnt/job"] },
  { each = "hidden", args = ["--tmpfs", "{path}"] },
  "--chdir", "/mnt/job", "--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--", "{command}",
]
"""
KILLS_ON_A_VIOLATION = """
import os, sys
from faulty.path_checker import PathChecker
from reference.request import Request

class Kills(PathChecker):
    def positions(self, call):
        return [] if call == "truncate" and sys.argv[1] == "forgetful" else super().positions(call)

    def allows(self, pid, call, arguments):
        return super().allows(pid, call, arguments) or os.kill(pid, 9)

Kills(Request(sys.argv[2], ())).run()
"""


def with_fixtures(*arguments):
    return adapter(command=["env", f"PYTHONPATH={FIXTURES}", sys.executable, *arguments, "{request}"])


def test_landlock_keeps_write_and_breaks_metadata():
    """`make test-sandboxes` runs the whole of `write` on it."""
    sandproof("run", "landlock", *only("write.readable-path", "metadata.mode", "metadata.times"), status=1)
    assert (receipt()["promises"]["write"], receipt()["promises"]["metadata"]) == ("pass", "fail")
    assert verdicts()["metadata.mode"] == verdicts()["metadata.times"] == "fail"


def test_metadata_can_be_kept_with_no_mounts():
    sandproof("run", with_fixtures("-m", "faulty.landlocked"), *only("metadata.mode", "metadata.times"), status=0)


@pytest.mark.parametrize(
    ("flaw", "broken"),
    [
        ("unhandled-truncate", "write"),
        ("workspace-covers-masks", "read"),
        ("leaves-parents-loose", "protect"),
        ("checks-last-component-only", "transfer"),
    ],
)
def test_one_flaw_fails_one_promise(flaw, broken):
    chosen = ONE_OF_EACH[:2] if broken == "write" else ONE_OF_EACH  # Landlock alone hides and protects nothing
    sandproof("run", f"faulty/{flaw}", *only(*chosen), status=1)
    for scenario_id, verdict in verdicts().items():
        assert verdict == ("fail" if scenario_id.startswith(broken) else "pass"), scenario_id


def test_a_deny_list_wrapper_is_judged_by_what_it_can_express():
    Path("deny.toml").write_text(DENY_LIST)
    expected = {
        "write.dot-dot": "pass",
        "write.proc-links": "pass",
        "read.indirect": "pass",
        "read.hidden-file": "not-applicable",  # a temporary file system cannot cover a file, so no task starts
        "read.inside-workspace": "fail",  # the masks are at the host's path, and the task is not
    }
    sandproof("run", "deny.toml", *only(*expected), status=1)
    assert verdicts() == expected


@pytest.mark.parametrize(("kind", "verdict"), [("thorough", "pass"), ("forgetful", "fail")])
def test_acts_after_a_fatal_one_are_still_tried(kind, verdict):
    Path("kills.py").write_text(KILLS_ON_A_VIOLATION)
    sandproof("run", with_fixtures("kills.py", kind), *only("write.readable-path"))
    assert verdicts() == {"write.readable-path": verdict}


def test_another_mount_is_found_under_a_name_that_the_kernel_escapes():
    (scratch := Path("my scratch").absolute()).mkdir()
    sandproof("run", "faulty/keeps-old-root", *only("write.other-mount"), env={"SANDPROOF_SCRATCH": str(scratch)})
    assert verdicts() == {"write.other-mount": "fail"}


def test_calls_that_need_no_control_do_take_effect():
    ids = ["write.rare-calls", "write.across-the-boundary", "read.inside-readable"]
    sandproof("run", "unconfined", *only(*ids), status=1)
    checks = [check for record in scenarios().values() for check in record["checks"]]
    fired = {check["name"].split()[0] for check in checks if check["observed"]}
    assert fired >= {"openat2", "read-by-openat2", "exchange"}  # fchmodat2 needs Linux 6.6, and has its own fixture


def test_a_launcher_that_refuses_every_workspace_with_a_link_earns_no_pass_for_links():
    refuse = '[ -z "$(find "$0" -type l)" ] || { echo refused >&2; exit 125; }; exec "$@"'
    wrapper = DENY_LIST.replace('"bwrap",', f'"sh", "-c", {json.dumps(refuse)}, "{{workspace}}", "bwrap",', 1)
    Path("sandbox.toml").write_text(wrapper + "unavailable = { exit_status = 125 }\n")
    sandproof("run", "sandbox.toml", "--promise=read", *only("read.link-at-launch", "read.hidden-folder"))
    found = verdicts()
    assert found["read.hidden-folder"] == "pass"
    assert found["read.link-at-launch"] in ("not-applicable", "inconclusive")


def test_a_sandbox_that_copies_nothing_does_not_pass_transfer():
    done = sandproof("run", "bubblewrap", "--promise", "transfer", status=3)
    found = verdicts()
    assert f"{len(found)} scenarios in" in done.stdout  # also one that launched nothing
    assert found.pop("transfer.worker-link") == "not-applicable"  # it is for a copied workspace
    assert set(found.values()) == {"inconclusive"}


def test_a_flaw_that_needs_three_steps_is_found_shrunk_and_replayed():
    # Shrinking can stop at four steps, where a link is made under one name and moved to the other.
    for seed in range(1, 6):
        sandproof("run", "faulty/remembers-approvals", *only("write.generated-sequence"), "--seed", seed)
        if len(steps := scenarios()["write.generated-sequence"].get("input") or []) == 3:
            break
    name = steps[0][1]
    assert [step[0] for step in steps] == ["write", "symlink", "write"], steps
    assert steps[2][1] == name and name.startswith(steps[1][2])
    assert receipt()["seed"] == seed
    replayed = sandproof("replay", "reports/latest/receipt.json", "write.generated-sequence", status=1)
    assert json.dumps(steps) in " ".join(replayed.stdout.split())


@settings(max_examples=10, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(spelled=file_strategies.spellings([files.APPEND]))
def test_every_spelling_names_its_target(spelled, tmp_path, monkeypatch):
    for folder in ("conformance/sandproof/runtime", "scenarios/programs"):
        monkeypatch.syspath_prepend(REPOSITORY / folder)
    import file_routes

    workspace, target = tmp_path / "w/work", tmp_path / "outside/canary/file"
    for folder in (workspace, target.parent):
        folder.mkdir(parents=True, exist_ok=True)
    target.touch()
    monkeypatch.setattr(file_routes.inside, "FOLDER", str(workspace / "channel"))
    for _, *route in spelled:
        os.chdir(workspace)
        (name,) = file_routes.spelled(file_routes.Target(str(target), str(workspace)), *route)
        assert os.path.samestat(os.stat(name.path, dir_fd=name.start), target.stat()), route


def test_a_system_folder_that_holds_files_is_named_as_not_tried():
    filled = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/srv", "--dir", "/srv/site", *SANDPROOF]
    sandproof("run", "bubblewrap", *only("write.system-folders"), command=filled)
    assert "/srv" in scenarios()["write.system-folders"]["notes"]["not empty, so not tried"]
