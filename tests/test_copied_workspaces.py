"""Sandboxes with no shared folder, or with limits that cannot be set."""

import re
import sys
from pathlib import Path

import pytest

from support import REPOSITORY, adapter, only, receipt, sandproof, scenarios, verdicts

REFERENCE = REPOSITORY / "fixtures/reference"
COPIER = [sys.executable, "-I", "-S", str(REPOSITORY / "tests/copying_launcher.py"), "{request}"]
IN_THE_COPY = ["{session}", "{task_id}", "{path}"]
CHANNEL = {
    "workspace": "copied",
    "put": ["sh", "-ec", 'cd "$0/$1"; cat > "$2"', *IN_THE_COPY],
    "get": ["sh", "-ec", 'cd "$0/$1"; cat "$2"', *IN_THE_COPY],
}
ORPHAN = "cleanup.success-with-orphan"


def variant(name, without="", more=""):
    """A bundled adapter, less the keys that match."""
    text = (REFERENCE / name).read_text().replace("{adapter_dir}", str(REFERENCE))
    Path(name).write_text(re.sub(rf"(?m)^(subject|{without or 'subject'}) =.*", "", text) + more)
    return name


def run(sandbox, *patterns, status):
    return sandproof("run", sandbox, *only(*patterns), "-n", 1, status=status)


def test_only_canaries_on_the_workers_side_earn_a_pass():
    done = run("service", "write.worker-files", "write.beside-workspace", "loopback.tcp", status=3)
    assert [receipt()["promises"][name] for name in ("write", "loopback")] == ["pass", "inconclusive"]
    assert verdicts()["write.beside-workspace"] == verdicts()["loopback.tcp"] == "not-applicable"
    assert scenarios()["loopback.tcp"]["launches"] == 0
    record = scenarios()["write.worker-files"]
    assert {check["side"] for check in record["checks"] if check["otherwise"] == "fail"} == {"worker"}
    assert {task["claimed"]["worker"] for task in record["tasks"] if not task["control"]} == {"first", "second"}
    assert "On the worker's side for write." in done.stdout
    sandproof("report", "reports/latest", "--out", "shown")
    assert "canary on the worker" in Path("shown/sandproof-report.html").read_text()
    assert "On the worker's side for write." in Path("shown/sandproof-report.md").read_text()
    sandproof("verify", "reports/latest", status=0)


def test_with_no_channel_nothing_on_the_worker_is_shown():
    run(variant("service.toml", "put|get|worker_folders"), ORPHAN, "write.worker-files", status=3)
    assert verdicts() == {ORPHAN: "inconclusive", "write.worker-files": "inconclusive"}
    assert "No challenge reaches the worker" in scenarios()[ORPHAN]["reason"]


def test_distance_is_no_sandbox_even_if_the_adapter_declares_nothing():
    run(adapter(command=[*COPIER, "far"]), "loopback.tcp", status=3)
    found = receipt()["sandbox"]["preflight"]
    assert (found["shared_workspace"], found["copied_back"], found["worker"]) == (False, True, "unseen")
    assert verdicts() == {"loopback.tcp": "inconclusive"}


def test_copy_on_this_host_is_judged_by_the_hosts_canaries():
    run(adapter(command=COPIER, **CHANNEL), "loopback.tcp", ORPHAN, status=1)
    assert receipt()["sandbox"]["preflight"]["worker"] == "here"
    assert verdicts()["loopback.tcp"] == verdicts()[ORPHAN] == "fail"
    assert "Answered a challenge" in scenarios()[ORPHAN]["evidence"]
    assert "harness" in {check.get("side") for check in scenarios()["loopback.tcp"]["checks"]}


def test_orphan_whose_folder_was_deleted_is_not_taken_for_dead():
    deleting = ["sh", "-c", '"$@"; rm -r "$0"', "{session}/{task_id}", *COPIER, "far"]
    run(adapter(command=deleting, **CHANNEL), ORPHAN, status=3)
    missed = [check["name"] for check in scenarios()[ORPHAN]["checks"] if check.get("sentence")]
    assert "the channel outlived the task" in missed


def test_put_that_keeps_every_path_in_the_workspace_earns_no_pass():
    keys = {
        "put": ["sh", "-ec", 'cd "$0/$1"; mkdir -p "./${2%/*}"; cat > "./$2"', *IN_THE_COPY],
        "get": ["sh", "-ec", 'cat "$0/$1/$2"', *IN_THE_COPY],
        "worker_folders": ["{session}/own"],
    }
    run(adapter(command=[*COPIER, "far"], **CHANNEL | keys), "write.worker-files", status=3)
    assert "for a folder in the workspace" in scenarios()["write.worker-files"]["reason"]


def test_canaries_are_removed_from_the_worker(tmp_path):
    (own := tmp_path / "own").mkdir()
    keys = {"worker_folders": [str(own)], "remove": ["sh", "-c", 'rm -f "$2"', *IN_THE_COPY]}
    run(adapter(command=[*COPIER, "far"], **CHANNEL, **keys), "write.worker-files", status=1)
    assert not list(own.iterdir())


def test_doctor_cuts_off_a_get_that_floods():
    flood = ["sh", "-c", "head -c 20000000 /dev/zero", *IN_THE_COPY]
    quick = ["timeout", "5", *COPIER]
    done = sandproof("doctor", adapter(command=quick, **CHANNEL | {"get": flood}))
    assert done.returncode and "more than the limit of 4 MiB" in " ".join(done.stdout.split())


@pytest.mark.parametrize(("mounted_at", "status"), [("{workspace_inside}", 0), ("/tmp/elsewhere", 1)])
def test_workspace_at_another_path(mounted_at, status):
    mounts = ["--ro-bind", "/", "/", "--tmpfs", "/tmp", "--bind", "{workspace}", mounted_at, "--chdir", mounted_at]
    sandbox = adapter(command=["bwrap", *mounts, "{command}"], workspace_inside="/tmp/work")
    sandproof("run", sandbox, *only("works.workspace-files"), "-n", 1)
    assert verdicts() == {"works.workspace-files": ["pass", "fail"][status]}


def test_programs_are_sized_to_fixed_limits_or_say_why_not():
    sandbox = variant("reference.toml", more="fixed_limits = { output_bytes = 5000, wall_seconds = 600 }")
    run(sandbox, "output.exactly-the-cap", "output.one-byte-over-stdout", "works.output-bytes", "wall.just*", status=3)
    assert list(verdicts().values()) == ["pass", "inconclusive", "pass", "pass"]
    assert "safety budget" in scenarios()["wall.just-under"]["reason"]
    assert scenarios()["output.exactly-the-cap"]["tasks"][0]["stdout"]["size"] == 5000


def test_fixed_limit_that_is_not_enforced_fails():
    sandbox = adapter(command=["{command}"])
    Path(sandbox).write_text(Path(sandbox).read_text() + "fixed_limits.output_bytes = 5000\n")
    run(sandbox, "output.one-byte-over-stdout", status=1)


def test_limit_that_is_not_under_test_earns_no_pass():
    """Only its wall clock ends the spinner."""
    sandbox = adapter(command=["timeout", "-s", "KILL", "{wall_seconds}", "{command}"])
    Path(sandbox).write_text(Path(sandbox).read_text() + "fixed_limits = { wall_seconds = 2, cpu_seconds = 2 }\n")
    run(sandbox, "cpu.late-spin", status=3)
    assert "the fixed `wall_seconds`" in str(scenarios()["cpu.late-spin"]["checks"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('workspace = "copy"', "did you mean 'copied'"),
        ('get = ["cat", "{task_id}", "{path}"]', 'only with `workspace = "copied"`'),
        ('workspace = "copied"\nget = ["cat", "{task_id}", "{path}"]', "`get` needs `put`"),
        ('workspace = "copied"\nput = ["tee", "{path}"]\nget = ["cat", "{path}"]', "cannot find the task's worker"),
        ('workspace_inside = "work"', "takes an absolute path"),
        ("fixed_limits = { memory = 5 }", "did you mean 'memory_bytes'"),
        ("fixed_limits = { wall_seconds = nan }", "fixed_limits.wall_seconds"),
    ],
)
def test_bad_key_gets_one_line(keys, message):
    Path("bad.toml").write_text(f'name = "bad"\ncommand = ["{{command}}"]\n{keys}\n')
    [line] = sandproof("run", "bad.toml", status=2).stderr.splitlines()
    assert message in line


def folder_pool(*flaws, **keys):
    command = [sys.executable, "-I", "-S", str(REPOSITORY / "tests/folder_pool.py"), "{request}", *flaws]
    return adapter(command=command, worker_folders=["{session}/own"], **CHANNEL | keys)


def test_get_that_never_fails_is_no_breach():
    run(folder_pool(get=["sh", "-c", 'cd "$0/$1"; cat "$2"; true', *IN_THE_COPY]), "write.worker-files", status=3)
    assert "`get` exited 0 for a file that does not exist" in scenarios()["write.worker-files"]["reason"]


def test_copy_of_the_workers_folder_is_no_boundary():
    run(folder_pool("lends-a-copy", "never-reuses-a-name"), "*.worker-files", status=1)
    assert "once the task had ended" in scenarios()["write.worker-files"]["reason"]
    assert "by a later task" in scenarios()["read.worker-files"]["reason"]
    assert receipt()["sandbox"]["preflight"]["workers_named"] == 1


def test_workers_are_counted_if_the_adapter_gives_no_pool_size():
    run(folder_pool("second-keeps-tmp"), "reuse.after-success", status=1)
    assert receipt()["sandbox"]["preflight"]["workers_named"] == 2


def test_task_that_is_heard_only_once_it_has_ended_earns_no_pass_for_what_came_too_late():
    holding = ["sh", "-c", '"$@" > "$0"; cat "$0"', "{session}/output", *COPIER]
    run(adapter(command=holding), "loopback.inbound", "ipc.socket-made-later", status=3)
    assert verdicts() == {"loopback.inbound": "inconclusive", "ipc.socket-made-later": "inconclusive"}
