"""The reference gives a request's variables to the task, and to nothing that runs before it."""

import json
import subprocess
from pathlib import Path

from support import start_reference


def run(argv, env, **fields):
    paths = {name: str(Path(name).absolute()) for name in ("workspace", "session", "result")}
    Path("workspace").mkdir(), Path("session").mkdir()
    launcher = start_reference("request.json", {"argv": argv, "env": env, **paths, **fields}, stdout=subprocess.PIPE)
    return launcher.communicate(timeout=60)[0], json.loads(Path("result").read_text())


def test_the_loaders_variables_act_on_no_program_outside():
    log = Path("log").absolute()
    printed, _ = run(["printenv", "LD_DEBUG"], {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(log)})
    assert b"libs\n" in printed
    assert list(log.parent.glob("log*")) == []


def test_the_loaders_variables_act_on_no_program_before_the_seal():
    (readable := Path("readable").absolute()).mkdir()
    printed, _ = run(["env"], {"LD_SHOW_AUXV": "1", "_NAME": "a=b"}, readable=[str(readable)])
    assert printed.count(b"AT_EXECFN") == 1
    assert b"_NAME=a=b" in printed.splitlines()


def test_a_variable_cannot_add_an_argument():
    printed, result = run(["echo", "ran"], {"NAME": "value\0--setenv\0OTHER\0value"})
    assert (printed, result["ending"]) == (b"", "unavailable")
