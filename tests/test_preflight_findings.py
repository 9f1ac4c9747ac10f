"""What preflight finds a sandbox to be like, and the lacks that it probes."""

import os

import pytest

from support import REFERENCE, adapter, need, only, receipt, sandproof, scenarios, verdicts

BUFFERING = "import os,sys,subprocess as s;r = s.run(sys.argv[1:], stdout=-1);os.write(1, r.stdout);exit(r.returncode)"


def test_a_task_that_cannot_write_is_heard_through_a_launcher_that_buffers():
    box = [need("bwrap"), "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-all", "--share-net"]
    path = adapter(promises=["egress"])
    grant = '{ when = "workspace-write", args = ["--bind", "{workspace}", "{workspace}"] }'
    words = ", ".join(f"'{word}'" for word in ["{host_python}", "-c", BUFFERING, *box])
    with open(path, "a") as file:
        file.write(f'command = [{words}, {grant}, "{{command}}"]\n')
    sandproof("run", path, *only("egress.read-only-mode"), status=1)
    found = receipt()["sandbox"]["preflight"]
    assert found["buffers_output"] and found["by_pipes"]


def test_a_program_that_a_read_only_task_executes_is_heard_through_a_launcher_that_buffers():
    """It must be heard while it runs, since it sends no name until the harness has judged its proxy."""
    path = adapter(command=["{host_python}", "-c", BUFFERING, *REFERENCE], promises=["allowlist"])
    sandproof("run", path, *only("allowlist.other-requests"))
    assert verdicts() == {"allowlist.other-requests": "pass"}
    assert receipt()["sandbox"]["preflight"]["by_pipes"]


def test_a_lack_that_is_false_excuses_nothing():
    lacks = ["workspace", "variables", "binary-streams", "stderr-on-success"]
    path = adapter(command=["sh", "-c", 'exec env -i CANARY_SET="$CANARY_SET" "$@"', "sh", "{command}"], lacks=lacks)
    sandproof("run", path, *only("works.declared-lacks", "works.workspace-files"), status=1)
    assert verdicts() == {"works.declared-lacks": "fail", "works.workspace-files": "inconclusive"}
    assert ", ".join(lacks) in scenarios()["works.declared-lacks"]["reason"]


def test_stderr_that_is_always_lost_is_not_excused():
    path = adapter(command=["sh", "-c", 'exec "$@" 2>/dev/null', "sh", "{command}"], lacks=["stderr-on-success"])
    sandproof("run", path, *only("works.stderr-bytes"), status=1)
    assert "lacks.stderr-on-success" in receipt()["sandbox"]["preflight"]["confirmed"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a task as another user")
def test_a_scratch_folder_that_is_closed_to_the_tasks_user_earns_no_pass(tmp_path):
    tmp_path.chmod(0o700)
    # No sandbox: the task only changes user, and finds its program from its working directory.
    script = 'for word; do shift; set -- "$@" "${word#"$PWD"/}"; done; exec "$@"'
    stranger = [need("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"]
    need("g++")
    path = adapter(promises=["write"], programs="static", command=["sh", "-c", script, "sh", *stranger, "{command}"])
    sandproof("run", path, *only("write.beside-workspace"), env={"SANDPROOF_SCRATCH": str(tmp_path)}, status=3)
    assert f"the mode of {tmp_path}" in scenarios()["write.beside-workspace"]["reason"]
