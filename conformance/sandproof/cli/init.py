"""`init`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from sandproof.errors import UsageError
from sandproof.text import inert

_DRAFT = """\
name = {name}

# What the sandbox must keep. `sandproof list` names every promise,
# and `sandproof run FILE --survey` shows which ones hold.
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


def init(path: Annotated[Path, typer.Argument(metavar="[FILE]")] = Path("sandbox.toml")) -> None:
    """Draft an adapter file that runs as it stands."""
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(_DRAFT.format(name=json.dumps(inert(path.stem), ensure_ascii=False)))
    except OSError as error:
        raise UsageError(f"cannot create {path}: {error.strerror}") from None
    shown = inert(shlex.quote(str(path)))
    print(
        f"Wrote {shown}. Put your sandbox in its `command`, then:\n  sandproof doctor {shown}\n  sandproof run {shown}"
    )
