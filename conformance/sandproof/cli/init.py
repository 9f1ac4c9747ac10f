"""`init`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from sandproof.errors import UsageError
from sandproof.text import inert

_HEAD = """\
name = {name}

# What the sandbox must keep. `sandproof list` names every promise,
# and `sandproof run FILE --survey` shows which ones hold.
"""
_ON_LINUX = """\
promises = ["write", "cleanup", "collect"]

# How to start one task. Put your own sandbox in the place of this bubblewrap call.
# The task's stdin, stdout, stderr and exit status must be the launcher's.
command = [
  "bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp",
  {{ each = "readable", args = ["--ro-bind", "{{path}}", "{{path}}"] }},
  {{ when = "workspace-write", args = ["--bind", "{{workspace}}", "{{workspace}}"] }},
  {{ when = "read-only", args = ["--ro-bind", "{{workspace}}", "{{workspace}}"] }},
  "--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--", "{{command}}",
]

# version = ["bwrap", "--version"]   # recorded on the receipt
# needs = ["bwrap"]                  # what builds the boundary; faults break it
# python = "/usr/bin/python3"        # the interpreter as the task sees it
# lacks = ["read-only-mode"]         # what the sandbox has not, by design
"""
_ON_WINDOWS = """\
promises = ["cleanup", "collect"]

# How to start one task. Put your own sandbox in the place of this call of `windows-job`.
# It is given {{request}}, a JSON file that describes the task, or {{command}}, the task's own arguments.
# The task's stdin, stdout, stderr and exit status must be the launcher's.
# Write a path in single quotes, as in 'C:\\tools\\box.exe', or double each backslash.
command = ["{{host_python}}", "-S", "-m", "windows.reference.job_layer", "{{request}}"]
env = {{ PYTHONPATH = {fixtures} }}

lacks = ["read-only-mode"]             # what the sandbox has not, by design
# version = ["box.exe", "--version"]   # recorded on the receipt
# needs = ["box.exe"]                  # what builds the boundary; faults break it
"""


def _draft(name: str) -> str:
    from sandproof import bundled, system
    from sandproof.adapter import template

    body = _ON_WINDOWS if system.PLATFORM == "windows" else _ON_LINUX
    values = {"name": inert(name), "fixtures": template.literal(str(bundled.FIXTURES))}
    return (_HEAD + body).format_map({key: json.dumps(text, ensure_ascii=False) for key, text in values.items()})


def init(path: Annotated[Path, typer.Argument(metavar="[FILE]")] = Path("sandbox.toml")) -> None:
    """Draft an adapter file that runs as it stands."""
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(_draft(path.stem))
    except OSError as error:
        raise UsageError(f"cannot create {path}: {error.strerror}") from None
    shown = inert(shlex.quote(str(path)))
    print(
        f"Wrote {shown}. Put your sandbox in its `command`, then:\n  sandproof doctor {shown}\n  sandproof run {shown}"
    )
