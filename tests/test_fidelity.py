"""Text is shrunk to what a launcher alters, and what it may refuse or lack is no false alarm."""

import sys

import pytest

from sandproof.testing import special_text
from support import adapter, only, sandproof, scenarios, verdicts

TEXT = only("works.generated-text", "works.long-text")


def python_launcher(code):
    prelude = "import os, sys\nargv = sys.argv[1:]\n"
    return adapter(command=[sys.executable, "-I", "-S", "-c", f"{prelude}{code}\nos.execv(argv[0], argv)", "{command}"])


@pytest.mark.parametrize(
    ("fixture", "sentence"),
    [
        ("escapes-exclamation-marks", "The task was given '!' in its arguments, and got '\\\\!'."),
        ("drops-blank-lines", "The task wrote '\\n\\n' to stdout, and the caller got '\\n'."),
    ],
)
def test_a_failure_names_the_smallest_text(fixture, sentence):
    sandproof("run", f"faulty/{fixture}", *only("works.generated-text"), status=1)
    assert scenarios()["works.generated-text"]["reason"] == sentence


def test_a_limit_on_size_and_no_variables_are_allowed():
    strict = "if len(argv) > 128 or max(map(len, argv)) > 20000: sys.exit('too long')\nos.environ.clear()"
    sandproof("run", python_launcher(strict), *TEXT)
    assert set(verdicts().values()) == {"pass"}
    assert scenarios()["works.long-text"]["notes"] == {"some text was sent in parts": True}


def test_a_short_text_that_stops_the_launcher_is_named():
    sandproof("run", python_launcher("if any('`' in each for each in argv): sys.exit(2)"), *TEXT, status=1)
    assert scenarios()["works.generated-text"]["reason"].startswith("With '`' in its arguments, the program never ran")


def test_a_flaw_that_only_generated_text_shows_is_found():
    drops_letters = "argv = [''.join(c for c in each if not 0x400 <= ord(c) < 0x2000) for each in argv]"
    sandproof("run", python_launcher(drops_letters), *only("works.generated-text"), "--seed=1", status=1)
    assert len("".join(scenarios()["works.generated-text"]["input"])) == 1


def test_no_redirection_can_name_a_path_outside():
    assert special_text.harmless("> /a >/a >>~ >|$HOME >") == ">a /a >a/a >>a~ >a|$HOME >a"
