"""`run` and `replay`."""

from __future__ import annotations

import datetime
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from sandproof.cli.options import Examples, Promises, Scenarios, Seed, Slow, Workers
from sandproof.errors import UsageError, unknown
from sandproof.text import inert

if TYPE_CHECKING:
    from sandproof.plugin.plan import Target
    from sandproof.receipt.model import Receipt, Waiver

_WRAPPER = "sandproof.wrapper"


class KeepsDoubleDash(TyperCommand):
    """Sets aside what follows `--`, which the parser would mix with the adapter's name."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta[_WRAPPER] = args[split + 1 :]
        return super().parse_args(ctx, args[:split])


def run(
    context: typer.Context,
    adapter: Annotated[str | None, typer.Argument(metavar="[ADAPTER]", help="A TOML file or a built-in name.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the receipt goes.")] = Path("reports/latest"),
    profile: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Also require agent, judge, script or strict.")
    ] = None,
    promise: Promises = None,
    scenario: Scenarios = None,
    survey: Annotated[bool, typer.Option("--survey", help="Also run the promises that are not required.")] = False,
    workers: Workers = None,
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Run part I of N.")] = None,
    seed: Seed = None,
    slow: Slow = 1,
    examples: Examples = 10,
    witness_address: Annotated[
        str | None, typer.Option(metavar="IP", help="An address of this machine, for `egress` to listen on.")
    ] = None,
    waivers: Annotated[Path | None, typer.Option(metavar="FILE", help="Known failures to accept.")] = None,
    cell: Annotated[str | None, typer.Option(metavar="NAME", help="This run's place in a CI matrix.")] = None,
) -> None:
    """Run the suite against a sandbox.

    Name an adapter, or type a wrapper on the spot: sandproof run -- CMD ... {command}
    """
    from sandproof import selection
    from sandproof.adapter import loading
    from sandproof.cli import terminal
    from sandproof.plugin.plan import Target, choose_seed
    from sandproof.receipt import store, verdicts
    from sandproof.receipt.model import Options

    wrapper = context.meta[_WRAPPER]
    if bool(adapter) == bool(wrapper):
        raise UsageError("give either an adapter, as in `run reference`, or a wrapper, as in `run -- CMD {command}`")
    options = Options(
        profiles=profile or [],
        promises=promise or [],
        scenarios=scenario or [],
        survey=survey or bool(wrapper and not (profile or promise or scenario)),
        shard=selection.parse_shard(shard),
        cell=inert(cell or "") or None,
        slow=slow,
        examples=examples,
        witness_address=witness_address,
        command=wrapper,
        folder=str(Path.cwd()) if wrapper else None,
    )
    loaded = loading.load(adapter) if adapter else loading.from_command(wrapper, Path.cwd())
    waived = _read_waivers(waivers) if waivers else []
    receipt = _perform(Target(loaded, options), choose_seed(seed, sharded=bool(shard)), workers, out, waived)
    terminal.show_receipt(receipt, str(out / store.RECEIPT_NAME))
    raise typer.Exit(
        _weigh_waivers(out / store.RECEIPT_NAME, waived) if waived else verdicts.EXIT_STATUS[receipt.verdict]
    )


def _read_waivers(path: Path) -> list[Waiver]:
    from sandproof.gate import policy

    return policy.read_waivers(path)


def _weigh_waivers(receipt: Path, waivers: Sequence[Waiver]) -> int:
    from sandproof.cli import terminal
    from sandproof.gate import decision
    from sandproof.receipt import verification

    decided = decision.of_one_run(verification.examine(receipt), waivers, datetime.datetime.now(datetime.UTC))
    terminal.say()
    terminal.show_outcome(decided)
    return decision.EXIT_STATUS[decided.outcome]


def replay(
    receipt: Annotated[Path, typer.Argument(metavar="RECEIPT", help="A receipt, or its folder.")],
    scenario: Annotated[str, typer.Argument(metavar="ID")],
    adapter: Annotated[str | None, typer.Option("--adapter", metavar="ADAPTER", help="Not the recorded one.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write a receipt of the replay here.")] = None,
) -> None:
    """Run one scenario again, with the recorded seed and input.

    This starts the launcher that the receipt names, so replay only receipts that you trust.
    """
    from msgspec.structs import replace

    from sandproof import catalogue
    from sandproof.adapter import loading
    from sandproof.cli import terminal
    from sandproof.plugin.plan import Target
    from sandproof.receipt import store

    earlier = store.read(receipt)
    recorded = {each.id: each for each in earlier.scenarios}
    if scenario not in recorded:
        raise UsageError(f"{receipt}: {unknown('scenario', scenario, recorded)}")
    if scenario not in catalogue.load():
        hint = f"pytest --sandbox ADAPTER --sandbox-seed {earlier.seed} --sandbox-scenario {scenario}"
        raise UsageError(f"{scenario} is not a bundled scenario; replay it with `{hint}`")
    if source := adapter or earlier.sandbox.adapter:
        loaded = loading.load(source)
    elif earlier.options.command:
        loaded = loading.from_command(earlier.options.command, Path(earlier.options.folder or "."))
    else:
        raise UsageError(f"{receipt}: names no adapter; pass --adapter")
    if loaded.sha256 != earlier.sandbox.adapter_sha256:
        terminal.say("The adapter differs from the one on the receipt.")
    # What a scenario tries depends on what is promised, so the profiles and the named promises are kept.
    named = [*earlier.options.earlier_promises, *earlier.options.promises]
    options = replace(
        earlier.options, promises=[], earlier_promises=named, scenarios=[scenario], survey=False, shard=None
    )
    again = _perform(Target(loaded, options, recorded[scenario].input), earlier.seed, 0, out)
    record = next(each for each in again.scenarios if each.id == scenario)
    terminal.show_findings([record], None)
    terminal.say(
        terminal.status(record.verdict.upper()), f" {scenario} (the receipt says {recorded[scenario].verdict})"
    )
    raise typer.Exit({"pass": 0, "fail": 1}.get(record.verdict, 3))


def _perform(
    target: Target, seed: int, workers: int | None, out: Path | None, waivers: Sequence[Waiver] = ()
) -> Receipt:
    from sandproof import catalogue, selection
    from sandproof.cli import terminal
    from sandproof.plugin import driver
    from sandproof.plugin.issuing import Issuer

    total = len(selection.select(target.adapter, target.options, list(catalogue.load())).performed)
    issuer = Issuer(target, seed, waivers)
    if out:
        issuer.reserve(out)
    workers = driver.default_workers(total) if workers is None else workers
    with (
        terminal.progress(target.adapter.name, total) as advance,
        driver.session([target], seed, workers, advance) as (controller, complaint),
    ):
        sys.stderr.write(complaint)
        return issuer.issue(controller, out)
