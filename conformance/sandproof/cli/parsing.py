"""How every command reads its arguments."""

import itertools
import re
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand

from sandproof.errors import UsageError

DEFAULT_OUT = Path("reports/latest")
WRAPPER = "sandproof.wrapper"


class Command(TyperCommand):
    """Refuses an empty argument. It is what a shell makes of an unset variable, and as a path it would mean "."."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for before, word in zip([str(self.name), *args], args, strict=False):
            if not word or re.fullmatch(r"--[a-z-]+=", word):
                raise UsageError(f"the argument after '{word or before}' is empty; is a variable unset?")
        return super().parse_args(ctx, args)


class TakesWrapper(Command):
    """Sets aside what follows `--`, which the parser would mix with the other arguments."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta[WRAPPER] = args[split + 1 :]
        return super().parse_args(ctx, args[:split])


class RunCommand(TakesWrapper):
    """A mistyped option is a run that could not start, so it too withdraws the verdict that its folder holds."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except typer.Exit:  # --help
            raise
        except Exception:
            from sandproof.receipt import run_folder

            # --out itself may be what was mistyped.
            words = [part for word in args for part in (word.split("=", 1) if word.startswith("--") else [word])]
            pairs = itertools.pairwise(itertools.takewhile("--".__ne__, words))
            named = [value for option, value in pairs if re.fullmatch(r"-o|--?ou[\w-]*", option)] or [str(DEFAULT_OUT)]
            for out in filter(None, named):
                run_folder.withdraw(Path(out))
            raise
