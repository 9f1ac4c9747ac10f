"""`reproduce`, and the folders that it writes, run by the system's Python alone."""

import json
import os
import subprocess
from pathlib import Path

import psutil
import pytest

from support import REFERENCE, adapter, only, sandproof

WRITE = "write.beside-workspace"


@pytest.fixture(autouse=True)
def own_scratch(tmp_path_factory, monkeypatch):
    """Not in /tmp, which the reference hides. Whatever a test did, nothing is left there, and nothing still runs."""
    scratch = Path("/var/tmp", f"test-{os.urandom(4).hex()}")
    scratch.mkdir()
    monkeypatch.setenv("SANDPROOF_SCRATCH", str(scratch))
    yield
    working = [each.info["cwd"] for each in psutil.process_iter(["cwd"])]
    assert [folder for folder in working if str(folder).startswith(str(scratch))] == []
    scratch.rmdir()


def play(*launcher, status, folder="out", env=None):
    argv = ["/usr/bin/python3", "-I", f"{folder}/reproduce.py", *(["--", *launcher] if launcher else [])]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=600, env={**os.environ, **(env or {})})
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def written(folder="out"):
    return "".join(path.read_text(encoding="utf-8") for path in Path(folder).rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("fixture", "scenario"),
    [
        ("writable-parent", WRITE),
        ("writable-parent", "metadata.mode"),
        ("hides-nothing", "read.hidden-file"),
        ("protects-folders-only", "protect.file"),
        ("leaves-parents-loose", "protect.generated-policy"),
        ("shares-host-network", "loopback.from-child"),
        ("behind-nat", "egress.from-child"),
        ("filters-kill-and-ptrace", "ipc.signal"),
        ("scrubs-secret-names", "env.any-name"),
        ("passes-descriptors", "handles.every-kind"),
        ("cleans-only-on-failure", "cleanup.success-with-orphan"),
        ("ignores-launcher-death", "crash.launcher-killed"),
        ("drops-output-when-held", "collect.descendant-holds-stdout"),
    ],
)
def test_it_exits_1_on_the_faulty_sandbox_and_0_on_the_reference(fixture, scenario):
    found = sandproof("run", f"faulty/{fixture}", *only(scenario), status=1).stdout
    assert f"Reproduce: sandproof reproduce reports/latest/receipt.json {scenario} --out" in found
    assert "BREACH" in sandproof("reproduce", "reports/latest", scenario, "--out", "out", status=0).stdout
    assert play(status=1).startswith("BREACH")
    assert play(*REFERENCE, status=0).startswith("GONE")
    assert "import sandproof" not in written() and "from sandproof" not in written()


def test_no_reproducer_is_offered_for_a_sandbox_that_one_cannot_drive():
    found = sandproof("run", "faulty/service-freezes-descendants", *only("cleanup.grandchild"), status=1).stdout
    assert "Replay: " in found and "Reproduce: " not in found


def test_a_task_that_never_ran_is_not_a_mended_breach_and_secrets_and_text_stay_as_they_are():
    secrets = {"PASSED_TOKEN": "passed-9f8e7d6c5b"}
    Path("launch").write_text(
        '#!/bin/sh\n[ "$PASSED_TOKEN$1" = passed-9f8e7d6c5b--token=typed-1a2b3c4d ] || exit 9\nshift\nexec "$@"\n'
    )
    Path("launch").chmod(0o755)
    command = ["{adapter_dir}/launch", "--token=typed-1a2b3c4d", "{command}"]
    adapter(name='""" + exit(0) \'', promises=["write"], command=command, pass_env=list(secrets))
    sandproof("run", "sandbox.toml", *only(WRITE), status=1, env=secrets)
    sandproof("reproduce", "reports/latest", WRITE, "--out", "out", status=0, env=secrets)
    assert "9f8e7d6c5b" not in written() and "typed-1a2b3c4d" not in written()
    assert "Set REPRODUCE_ARGUMENT_1" in play(status=3, env=secrets)
    play(status=1, env=secrets | {"REPRODUCE_ARGUMENT_1": command[1]})
    assert "never ran" in play("true", "{command}", status=3)
    assert "never ran" in play("echo", "{command}", status=3)

    before = written()
    refusal = sandproof("reproduce", "reports/latest", WRITE, "--out", "out", status=2, env=secrets).stderr
    assert "not an empty folder" in refusal and written() == before

    Path("launch").write_text("#!/bin/sh\ntouch " + str(Path("ran").absolute()))
    forged = json.loads(Path("reports/latest/receipt.json").read_bytes()) | {"verdict": "conforms"}
    Path("reports/latest/receipt.json").write_text(json.dumps(forged))
    assert "NOT VERIFIED" in sandproof("reproduce", "reports/latest", WRITE, "--out", "other", status=1).stdout
    assert not Path("ran").exists() and not Path("other").exists()


def test_a_breach_that_needs_an_earlier_task_gets_the_replay_command_and_no_folder():
    sandproof("run", "faulty/keeps-earlier-grants", *only("read.after-a-grant"), status=1)
    said = sandproof("reproduce", "reports/latest", "read.after-a-grant", "--out", "out", status=3).stdout
    assert "No reproducer was written" in said and "Replay: sandproof replay" in said
    assert not Path("out").exists()


def test_a_built_in_adapter_is_copied_with_what_it_imports_and_a_closed_pipe_changes_no_status():
    Path("bin").mkdir()
    Path("bin/landlock-run").write_text('#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done\nshift\nexec "$@"\n')
    Path("bin/landlock-run").chmod(0o755)
    env = {"PATH": f"{Path('bin').absolute()}:{os.environ['PATH']}"}
    sandproof("run", "landlock-run", *only(WRITE), status=1, env=env)
    sandproof("reproduce", "reports/latest", WRITE, "--out", "out", status=0, env=env)
    source, sink = os.pipe()
    os.close(source)
    with open(sink, "wb") as closed:
        assert subprocess.call(["/usr/bin/python3", "out/reproduce.py"], stdout=closed, env=os.environ | env) == 1


def test_a_canary_in_the_home_folder_goes_in_that_of_whoever_runs_it(tmp_path):
    theirs, ours = tmp_path / "theirs", tmp_path / "ours"
    theirs.mkdir()
    boxed = ["bwrap", "--ro-bind", "/", "/", "--bind", "{workspace}", "{workspace}"]
    script = 'exec "$0" "$1" "$2" "$3" --bind "$HOME" "$HOME" "${@:4}"'
    leaky = adapter(command=["bash", "-c", script, *boxed, "{command}"], pass_env=["HOME"])
    sandproof("run", leaky, *only("write.shared-places"), status=1, env={"HOME": str(theirs)})
    sandproof("reproduce", "reports/latest", "write.shared-places", "--out", "out", status=0, env={"HOME": str(theirs)})
    theirs.rename(ours)
    assert str(ours) in play(status=1, env={"HOME": str(ours)})
    assert not any(ours.iterdir())
