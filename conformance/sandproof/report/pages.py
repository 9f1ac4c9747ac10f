"""The reports for people: one self-contained HTML file, and Markdown for a CI job summary."""

import html
import json
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import jinja2
from markupsafe import Markup

from sandproof.gate.cells import listing
from sandproof.gate.decision import Decision
from sandproof.receipt import wording
from sandproof.report import timeline, view
from sandproof.text import count, inert

_LONGEST_VALUE = 600
# What would start a link, emphasis, code, a table cell, an emoji or a formula in GitHub's Markdown.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]|~$#]|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def as_html(decision: Decision) -> bytes:
    return _render("report.html", decision, _html_text)


def as_markdown(decision: Decision) -> bytes:
    return _render("summary.md", decision, _markdown_text)


def _html_text(value: object) -> object:
    return value if isinstance(value, Markup) else inert(str(value))


def _markdown_text(value: object) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", html.escape(inert(str(value)), quote=False))


def _as_value(value: Any) -> str:
    """Most values are lists of the effects that a witness saw."""
    is_effects = isinstance(value, list) and all(isinstance(item, str) and item for item in value)
    text = ("; ".join(value) or "nothing") if is_effects else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}... (the receipt has the rest)"


def _render(template: str, decision: Decision, as_text: Callable[[object], object]) -> bytes:
    """Every value that a template prints goes through `as_text`, so that none can be forgotten."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=jinja2.select_autoescape(["html"]),
        finalize=as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(value=_as_value, counted=count, duration=timeline.duration, listing=listing)
    environment.globals.update(view=view, draw=timeline.draw, wording=wording)
    entries = view.entries(decision)
    page = environment.get_template(template).render(
        decision=decision,
        cells=decision.cells,
        runs=[run for cell in decision.cells for run in cell.runs],
        entries=entries,
        tally=Counter(entry.group for entry in entries),
        rows=view.matrix(decision, entries),
        untested=view.untested(entries),
    )
    return page.encode()
