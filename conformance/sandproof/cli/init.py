"""`init`."""

import json
import shlex
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from sandproof.errors import UsageError
from sandproof.text import inert

_HEAD = """\
name = $name

# What the sandbox must keep. `sandproof list` names every promise,
# and `sandproof run FILE --survey` shows which ones hold.
"""


def _draft(name: str) -> str:
    from sandproof import bundled, system
    from sandproof.adapter import template

    body = (Path(__file__).parent / "drafts" / f"{system.PLATFORM}.toml").read_text(encoding="utf-8")
    values = {"name": inert(name), "fixtures": template.literal(str(bundled.FIXTURES))}
    quoted = {key: json.dumps(text, ensure_ascii=False) for key, text in values.items()}
    return Template(_HEAD + body).substitute(quoted)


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
