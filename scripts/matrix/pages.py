"""The matrix as Markdown and as HTML."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import jinja2

from matrix.results import Results
from matrix.view import Column
from sandproof.promises import PROMISES
from sandproof.report import pages

_LOADER = jinja2.ChoiceLoader(
    [jinja2.FileSystemLoader(Path(__file__).with_name("templates")), jinja2.PackageLoader("sandproof.report")]
)


def render(surveyed: Iterable[Results]) -> dict[str, bytes]:
    """By file name."""
    columns = [Column(results) for results in surveyed]
    values = {
        "columns": columns,
        "promises": {
            name: promise.sentence for name, promise in PROMISES.items() if any(each.square(name) for each in columns)
        },
        "total": sum((each.tally for each in columns), Counter[str]()),
        "hosts": dict.fromkeys(each.results.runs[index].host for each in columns for index, _ in each.runs),
    }
    return {
        name: pages.environment(name, _LOADER).get_template(name).render(values).encode()
        for name in ("matrix.md", "matrix.html")
    }
