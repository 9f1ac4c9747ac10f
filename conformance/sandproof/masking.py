"""Keep the secrets that a launcher is given out of everything that is written or shown.

The known values belong to the process, since a launcher's text is quoted in many places and must be masked before it
is shortened.
"""

import base64
import json
import os
import re
import urllib.parse
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

MASK = "[masked]"
# A shorter value would be found in any text. One that is named as a secret is masked from the first length.
_SHORTEST_SECRET, _SHORTEST_VALUE = 4, 8
_NAME = r"[\w-]*(?:token|secret|passw|passphrase|credential|cookie|auth(?!or(?!iz))|(?<![a-z])(?:api)?key\b)[\w-]*"
_VALUE = r"""(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'&;]+))"""
_USER_AND_PASSWORD = re.compile(
    r"(?:://|(?:^|\s)(?:-u|--user|--proxy-user)[=\s])((?:[^\s/:@]*:(?!\d+(?:\s|$)))([^\s/@]+))(?=@|\s|$)"
)
_IN_A_COMMAND = [
    re.compile(
        rf"""(?<![\w./-]){_NAME}["']?(?:[=:] ?|[ \n])(?:(?:bearer|basic|token) )?(?!-){_VALUE}""", re.IGNORECASE
    ),
    re.compile(r"://([^\s/:@]{16,})@"),
    # A long word of letters and digits, unless it is a digest or part of a path.
    re.compile(
        r"(?<![\w./@+-])(?<!sha256:)((?=[\w.-]*\d[\w.-]*\d[\w.-]*\d)(?!-)[\w.-]*[A-Za-z0-9]{20}[\w.+=-]*)(?![\w/])"
    ),
]

_known: set[str] = set()


def learn(passed: Mapping[str, str], settings: Mapping[str, str], words: Iterable[str]) -> None:
    """Mask each `passed` variable from now on, and what looks like a secret in an adapter's settings and commands."""
    values = [value for name, value in passed.items() if len(value) >= _SHORTEST_VALUE or names_a_secret(name)]
    values += [value for name, value in settings.items() if names_a_secret(name)]
    command = "\n".join([*words, *settings.values()])
    # As the shell leaves it, after `-t "$API_TOKEN"`.
    values += [value for name, value in os.environ.items() if names_a_secret(name) and value in command]
    for pattern in (_USER_AND_PASSWORD, *_IN_A_COMMAND):
        for text in (command, *passed.values()):
            values += [part for match in pattern.finditer(text) for part in match.groups() if part]
    for value in values:
        if len(value) >= _SHORTEST_SECRET and not os.path.exists(value) and not re.fullmatch(r"\$?\{\w+\}.*", value):
            _known.update(_spellings(value))


def names_a_secret(name: str) -> bool:
    return bool(re.fullmatch(_NAME, name, re.IGNORECASE))


def _spellings(value: str) -> Iterator[str]:
    """As it is, and as a client may print it: by the line, in a URL, in JSON, or within base64."""
    raw = os.fsencode(value)
    yield from (value, urllib.parse.quote(raw, safe=""), urllib.parse.unquote(value), json.dumps(value)[1:-1])
    # What base64 makes of it depends on where it starts, and at each end on its neighbours.
    encoded = [base64.b64encode(raw[skip:][: (len(raw) - skip) // 3 * 3]).decode() for skip in range(3)]
    yield from (part for part in (*encoded, *map(str.strip, value.splitlines())) if len(part) >= _SHORTEST_VALUE)


def masked(text: str) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def masked_bytes(data: bytes) -> bytes:
    return masked(data.decode(errors="surrogateescape")).encode(errors="surrogateescape") if _known else data


def masked_json(value: Any, keep: frozenset[str] = frozenset()) -> Any:
    """Every string in a JSON value, but for those that stand right under the keys in `keep`."""
    match value:
        case str():
            return masked(value)
        case list() | tuple():
            return [masked_json(item, keep) for item in value]
        case dict():
            return {
                key: item if key in keep and isinstance(item, str) else masked_json(item, keep)
                for key, item in value.items()
            }
    return value
