"""The `sandproof` command. Each command imports what it needs when it runs, so that --help is quick."""

import io
import sys
from importlib import metadata
from typing import Annotated

import typer

from sandproof.cli import attest, browse, calibrate, doctor, init, release, run
from sandproof.errors import UsageError
from sandproof.text import inert

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command(cls=run.KeepsDoubleDash)(run.run)
app.command("list")(browse.list_scenarios)
app.command()(browse.explain)
app.command()(init.init)
app.command()(doctor.doctor)
app.command()(calibrate.calibrate)
app.command()(run.replay)
app.command()(attest.sign)
app.command()(attest.verify)
app.command()(release.gate)
app.command()(release.diff)
app.command()(release.report)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"sandproof {metadata.version('sandproof')}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Check that a sandbox keeps its promises, and write a receipt with the evidence.

    Exit status: 0 conforms, 1 a required promise is broken or evidence does not verify, 2 bad usage or input,
    3 undecided.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="sandproof")
    except UsageError as error:
        print(f"sandproof: {inert(str(error))}", file=sys.stderr)
        sys.exit(error.status)
    except Exception:
        # Python's own status for a crash is 1, which here would say that a promise is broken.
        sys.excepthook(*sys.exc_info())
        sys.exit(3)
