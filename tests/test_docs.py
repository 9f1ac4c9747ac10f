"""The manual's links lead somewhere, and its tutorial works."""

import re
import shlex
from pathlib import Path

import pytest

from support import REPOSITORY, only, sandproof

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


# The tutorial's whole run takes half a minute, so the test narrows it. That changes what it and its gate print.
NARROWED = {
    "run sandbox.toml --out reports/after": (
        only("write.beside-workspace", "cleanup.success-with-orphan"),
        "CONFORMS: tutorial kept every required promise in this partial run. Descendants had a grace period ...",
    ),
    "gate reports/after --policy policy.toml": ([], "... is partial. The run was narrowed. Descendants had ..."),
}


def follow(command, transcript):
    """Run a command of the tutorial. It must print each line that is shown, where numbers and "..." may vary."""
    options, transcript = NARROWED.get(command, ([], transcript))
    done = sandproof(*shlex.split(command), *options)
    for line in transcript.splitlines():
        pattern = ".*".join(re.sub(r"\d+", r"\\d+", re.escape(part)) for part in line.split("..."))
        assert re.search(f"^{pattern}$", done.stdout + done.stderr, re.MULTILINE), f"{line}\n{done.stdout}"
    return done.returncode


def test_the_tutorial_does_as_it_says():
    tutorial = (REPOSITORY / "docs/tutorial.md").read_text(encoding="utf-8")
    adapter, statuses = Path("sandbox.toml"), []
    for kind, block in re.findall(r"```(\w+)\n(.*?)```", tutorial, re.DOTALL):
        if kind == "toml":
            Path(block.split()[1]).write_text(block)
        elif kind == "diff":
            old, new = (line[1:] for line in block.splitlines())
            adapter.write_text(adapter.read_text().replace(old, new))
        else:
            statuses += [follow(*each) for each in re.findall(r"\$ sandproof (.*)\n([^$]*)", block)]
    assert statuses == [0, 1, 0, 1, 0, 0, 0, 3, 1]  # the gate leaves a narrowed run undecided
