"""Render a decision, made from receipts alone, for people and for CI."""

from collections.abc import Callable

from sandproof.gate.decision import Decision
from sandproof.report import junit, pages, sarif

RENDERERS: dict[str, Callable[[Decision], bytes]] = {
    "html": pages.as_html,
    "markdown": pages.as_markdown,
    "junit": junit.render,
    "sarif": sarif.render,
}
