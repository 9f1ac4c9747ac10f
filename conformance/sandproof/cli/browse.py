"""`list` and `explain`."""

import textwrap
from typing import Annotated

import typer

from sandproof import promises
from sandproof.cli.options import Promises


def list_scenarios(
    promise: Promises = None,
    profile: Annotated[str | None, typer.Option(metavar="NAME", help="Only what this profile requires.")] = None,
    adapters: Annotated[bool, typer.Option("--adapters", help="List the built-in adapters instead.")] = False,
) -> None:
    """List the scenarios, by promise."""
    if adapters:
        from sandproof.adapter import builtin

        print(*builtin.adapters(), *(builtin.FAULTY_PREFIX + name for name in builtin.faulty()), sep="\n")
        return
    from sandproof import catalogue

    wanted = promises.in_order([*(promise or []), *(promises.of_profile(profile) if profile else [])])
    for name in wanted or promises.PROMISES:
        if own := [each for each in catalogue.load().values() if each.promise == name]:
            print(f"{name}: {promises.PROMISES[name].sentence}")
            width = max(len(each.id) for each in own)
            for each in own:
                print(f"  {each.id:{width}}  {each.attempt.partition('. ')[0].removesuffix('.')}.")


def explain(name: Annotated[str, typer.Argument(metavar="ID", help="A scenario id, or a promise.")]) -> None:
    """Say what a scenario attempts, what counts as evidence, and the usual fix."""
    from sandproof import catalogue

    if name in promises.PROMISES:
        list_scenarios([name])
        return
    scenario = catalogue.find(name)
    sections = {
        "Promise": f"{scenario.promise}: {promises.PROMISES[scenario.promise].sentence}",
        "Attempt": scenario.attempt,
        "Evidence": scenario.evidence,
        "Fix": scenario.fix,
        "Uses": ", ".join(scenario.uses),
        "Catches": ", ".join(f"faulty/{fixture}" for fixture in scenario.catches),
    }
    print(scenario.id)
    for label, text in sections.items():
        if text:
            indents = {"initial_indent": f"  {label + ':':10}", "subsequent_indent": " " * 12}
            print(textwrap.fill(text, 100, break_on_hyphens=False, **indents))  # type: ignore[arg-type]
