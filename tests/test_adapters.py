"""Adapter files in all three forms, good and bad."""

import json
import os
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandproof.adapter import loading, template
from sandproof.adapter.model import Group
from sandproof.protocol import Limits, Request
from sandproof.receipt import provenance
from support import adapter, need, receipt, sandproof, verdicts

BWRAP = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-all", "--cap-drop", "ALL", "--die-with-parent"]
NARROW = ["--scenario", "write.beside-workspace", "--scenario", "works.exit-codes"]
BOTH_PASS = {"works.exit-codes": "pass", "write.beside-workspace": "pass"}
GOOD = 'name = "x"\ncommand = ["env", "{command}"]\n'

BAD_FILES = {
    "syntax": ('name = "x\n', "not valid TOML"),
    "empty": ("", "missing key `name`"),
    "key": (GOOD + 'promisses = ["write"]', "did you mean 'promises'"),
    "promise": (GOOD + 'promises = ["clean-up"]', "did you mean 'cleanup'"),
    "type": (GOOD + 'promises = "write"', "`promises`"),
    "lack": (GOOD + 'lacks = ["child processes"]', "did you mean 'child-processes'"),
    "user's path": (GOOD + r'python = "C:\Users\python.exe"', "backslashes in single quotes"),
    "program's path": (GOOD + r'python = "C:\Python\python.exe"', "backslashes in single quotes"),
    "signal": (GOOD + 'cancel = "TERM"', "did you mean 'SIGTERM'"),
    "pattern": (GOOD + 'unavailable = { stderr = "(" }', "not a regular expression"),
    "need": (GOOD + 'needs = ["no-such-helper"]', "'no-such-helper' is not on PATH"),
    "subject": (GOOD + 'subject = ["dist/none"]', "dist/none"),
    "placeholder": ('name = "x"\ncommand = ["env", "{workspce}", "{command}"]', "did you mean '{workspace}'"),
    "stray path": ('name = "x"\ncommand = ["env", "{path}", "{command}"]', "inside the matching `each`"),
    "inner command": ('name = "x"\ncommand = ["sh", "-c", "exec {command}"]', "{command_string}"),
    "group key": ('name = "x"\ncommand = ["env", { wen = "read-only", args = [] }, "{command}"]', "'when'"),
    "condition": ('name = "x"\ncommand = ["env", { when = "readonly", args = [] }, "{command}"]', "'read-only'"),
    "program": ('name = "x"\ncommand = ["no-such-sandbox", "{command}"]', "'no-such-sandbox' is not on PATH"),
    "not executable": ('name = "x"\ncommand = ["./bad.toml", "{command}"]', "not an executable file"),
    "no task": ('name = "x"\ncommand = ["env"]', "no {command}"),
    "no form": ('name = "x"', "exactly one of"),
    "class": ('name = "x"\npython_class = "nowhere:Sandbox"', "No module named 'nowhere'"),
    "huge": ("#" * 2_000_000, "limit of 1 MiB"),
    "escapes": (GOOD + '"\\u001b[2J\\nkey" = 1', "\\x1b[2J\\nkey"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_bad_file_gets_one_line_and_exit_2(case):
    content, cause = BAD_FILES[case]
    Path("bad.toml").write_text(content)
    done = sandproof("run", "bad.toml", status=2)
    assert cause in done.stderr
    assert done.stderr.count("\n") == 1
    assert not Path("reports").exists()


def test_utf16_is_refused_with_the_fix():
    Path("wide.toml").write_text(GOOD, encoding="utf-16")
    assert "save it as UTF-8" in sandproof("run", "wide.toml", status=2).stderr


def test_windows_file_in_an_awkward_folder():
    folder = Path("mon bac à sable {x}")
    folder.mkdir()
    (folder / "wrap it.sh").write_text(f'w=$1; shift; exec {" ".join(BWRAP)} --bind "$w" "$w" "$@"\n')
    path = adapter(folder / "é.toml", promises=["write"], command=["sh", "wrap it.sh", "{workspace}", "{command}"])
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    sandproof("run", path, *NARROW, status=0, env={"SANDPROOF_SCRATCH": str(folder.absolute())})
    assert verdicts() == BOTH_PASS


def test_request_program():
    Path("launcher.py").write_text(
        "import json, os, sys\n"
        "request = json.load(open(sys.argv[1]))\n"
        f"os.execvp('bwrap', {BWRAP} + ['--bind', request['workspace'], request['workspace'], *request['argv']])\n"
    )
    command = [sys.executable, "{adapter_dir}/launcher.py", "{request}"]
    sandproof("run", adapter(promises=["write"], command=command), *NARROW, status=0)
    assert verdicts() == BOTH_PASS
    assert str(Path("launcher.py").absolute()) in receipt()["sandbox"]["programs"]


@pytest.mark.parametrize("name", ["boxes:Box", "by-entry-point"])
def test_python_class(name):
    Path("boxes.py").write_text(
        "import subprocess\n"
        "from sandproof import Result\n"
        "class Box:\n"
        "    def run(self, request):\n"
        f"        argv = {BWRAP} + ['--bind', request.workspace, request.workspace, *request.argv]\n"
        "        return Result('exited', exit_code=subprocess.call(argv))\n"
    )
    Path("boxes-1.dist-info").mkdir()
    Path("boxes-1.dist-info/METADATA").write_text("Name: boxes\nVersion: 1\n")
    Path("boxes-1.dist-info/entry_points.txt").write_text("[sandproof.adapters]\nby-entry-point = boxes:Box\n")
    sandproof("run", adapter(promises=["write"], python_class=name), *NARROW, status=0)
    assert str(Path("boxes.py").absolute()) in receipt()["sandbox"]["programs"]
    assert verdicts() == BOTH_PASS


def test_wrapper_typed_on_the_spot_with_the_workspace_elsewhere():
    wrapper = [*BWRAP, "--tmpfs", "/mnt", "--bind", "{workspace}", "/mnt/job", "--chdir", "/mnt/job", "--", "{command}"]
    sandproof("run", *NARROW, "--", *wrapper, status=0)
    assert verdicts() == BOTH_PASS
    sandproof("replay", "reports/latest", "write.beside-workspace", status=0)


def test_host_secrets_reach_no_launcher_unless_passed():
    command = ["sh", "-c", 'echo "[$SECRET][$PASSED]" >&2; exec "$@"', "sh", "{command}"]
    secrets = {"SECRET": "hunter2", "PASSED": "wanted"}
    sandproof("run", adapter(command=command, pass_env=["PASSED"]), "--scenario", "works.runs", env=secrets)
    text = json.dumps(receipt())
    assert "[][wanted]" in text
    assert "hunter2" not in text


def expand(command, **fields):
    request = Request(**{"argv": ["prog"], "workspace": "/w", "session": "/s", "result": "/r", **fields})
    return template.expand(command, "/folder", request, "/request")


def test_each_and_when():
    command = [
        Group(["-r", "{path}"], each="readable"),
        Group(["{name}={value}"], each="env"),
        Group(["--ro"], when="read-only"),
        Group(["--wall={wall_seconds}"], when="wall_seconds"),
        Group(["--pids={processes}"], when="processes"),
        "${workspace} {{session}}",
        "{command}",
    ]
    assert expand(command, readable=["/a", "/b"], env={"K": "v"}, limits=Limits(wall_seconds=2.0)) == [
        *("-r", "/a", "-r", "/b", "K=v", "--wall=2", "${workspace} {session}", "prog")
    ]


@settings(derandomize=True, database=None)
@given(st.lists(st.sampled_from(["{workspace}", "{{x}}", "{", "}", "$", "a", " ", "'"])).map("".join))
def test_values_stay_text(text):
    assert expand([Group(["{value}"], each="env"), "{command}"], env={"K": text}, argv=[text]) == [text, text]
    assert expand([template.literal(text)]) == [text]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change user")
def test_file_permissions_do_not_stand_in_for_a_boundary():
    command = [need("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups", "{command}"]
    sandproof("run", adapter(promises=["write"], command=command), *NARROW, status=1)
    assert verdicts() == {"works.exit-codes": "pass", "write.beside-workspace": "fail"}


def test_the_build_covers_a_service_and_linked_folders():
    for name in ("dist", "lib"):
        Path(name).mkdir()
    Path("dist/lib").symlink_to("../lib")
    Path("lib/back").symlink_to("../dist")
    file = adapter(command=["env", "{command}"], setup=["sh", "./serve.sh"], subject=["dist"])
    records = []
    for content in ("old", "new"):
        for name in ("lib/box.js", "serve.sh"):
            Path(name).write_text(content)
        records.append(provenance.sandbox(loading.load(file)))
    assert records[0].subject != records[1].subject
    assert records[0].programs != records[1].programs
