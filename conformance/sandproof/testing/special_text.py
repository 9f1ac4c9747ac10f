"""Text that shells, templates, terminals and line readers treat specially. None of it does harm if it is run."""

from __future__ import annotations

import itertools
import re
import string
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

_LINES = ["a\n\n\nb", "a\r\nb", "a\rb", "a\n\rb", " a ", "a  b", "\ta\t", "a\n", "\n", "a\\\nb", "a\na\na", " \n \n"]
_SHELLS = ["a!b", "!!", "$a", "$HOME", "${HOME}", "$$", "$1", "$(echo a)", "`echo a`", "~", "~/a", "*", ".*", "{a,b}"]
_QUOTES = ["", "'", '"', "'a'", '"a"', "\\", "a\\\\", '\\"', "\\n", "\\x41", "\\u0041", "#a", ";", "a;", "a&b", "a|b"]
_TEMPLATES = ["%s", "%%", "%h", "%41", "%PATH%", "a+b", "^a", "{}", "{0}", "{{a}}", "{command}", "$&", "\\1", "&amp;"]
_OPTIONS = ["--", "-", "-n", "--a=b", "@a", "a=b", "a,b", "a:b", "007", "1.0", "true", "null", "[]", "<a>b"]
_TERMINALS = ["\x1b[31ma\x1b[0m", "\x1b]0;a\x07", "a\x08b", "a\x7fb", "\x04", "\x10\x11", "~.", ".", "EOF"]
# A byte order mark, both normal forms, other line ends and spaces, and characters of each length in UTF-8.
_UNICODE = ["\ufeffa", "\xe9", "e\u0301", "\ufb01", "a\x85b", "a\u2028b", "\xa0", "\u200b", "\ufffd", "\U0001f600"]
_MARKS = string.punctuation + " \t\r\n"

WORDS = [*_LINES, *_SHELLS, *_QUOTES, *_TEMPLATES, *_OPTIONS, *_TERMINALS, *_UNICODE]
"""Each is an argument, a variable and a line of its own, since much is special only at the start or the end."""

EVERY_CHARACTER = "".join(map(chr, range(1, 256)))
"""But for NUL, which no argument or variable can hold."""

EVERY_BYTE = bytes(range(256)).decode(errors="surrogateescape")
"""For a stream. A byte that is not UTF-8 is kept as Python keeps one in a path."""

PAIRS_AND_RUNS = ["".join(mark + other for other in _MARKS) + mark * 4 for mark in _MARKS]
"""Every pair of punctuation marks and blanks, and a run of each."""


def harmless(text: str) -> str:
    """The text with a relative name after each `>`. A launcher may hand it to a shell on the host, unquoted."""
    return re.sub(r">(?![>a])", ">a", text)


def runs(data: bytes) -> list[tuple[str, int]]:
    """Pieces in hexadecimal, each with how often it is repeated, so that a long line stays short in a request."""
    pieces = [(bytes([byte]), len(list(run))) for byte, run in itertools.groupby(data)]
    packed: list[tuple[str, int]] = []
    for is_long, group in itertools.groupby(pieces, lambda piece: piece[1] > 64):
        if is_long:
            packed += [(byte.hex(), times) for byte, times in group]
        else:
            packed.append((b"".join(byte * times for byte, times in group).hex(), 1))
    return packed


def generated() -> SearchStrategy[list[str]]:
    """Lists of texts that mix the special words with marks, control characters, other scripts and runs."""
    from hypothesis import strategies as st

    character = st.sampled_from(_MARKS) | st.integers(1, 31).map(chr) | st.integers(0x7F, 0xD7FF).map(chr)
    run = st.builds(lambda text, times: text * times, character, st.integers(2, 40))
    text = st.lists(character | st.sampled_from(WORDS) | run, min_size=1, max_size=20).map("".join)
    return st.lists(text, min_size=1, max_size=20)
