"""The adapters that ship with sandproof, and the fixtures that calibrate it."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path

from sandproof import bundled, system
from sandproof.inputs import MAX_TOML_BYTES, read_limited

FAULTY_PREFIX = "faulty/"
# The sound fixture that a faulty program with this suffix is a variant of.
SOUND_BY_SUFFIX = {".py": "reference", ".cjs": "reference-script"}


@dataclass(frozen=True)
class FaultyFixture:
    """`faulty/<promise>/<flaw>.toml`, or a `.py` or `.cjs` file that stands in for a sound fixture's program."""

    path: Path

    @property
    def promise(self) -> str:
        return self.path.parent.name

    @property
    def description(self) -> str:
        text = read_limited(self.path, MAX_TOML_BYTES).decode()
        if self.path.suffix == ".py":
            return ast.get_docstring(ast.parse(text)) or ""
        return "\n".join(re.findall(r"^(?:#|//) ?(.*)", text, re.MULTILINE))

    @property
    def base(self) -> str:
        """The sound fixture whose program it stands in for: by its suffix, unless its description says "Based on:"."""
        named = re.search(r"Based on: ([a-z-]+)", self.description)
        return named[1] if named else SOUND_BY_SUFFIX[self.path.suffix]

    @property
    def breaks(self) -> set[str]:
        """Its own promise, and those that its description lists after "Also breaks:"."""
        _, _, others = self.description.partition("Also breaks:")
        return {self.promise, *re.findall(r"[a-z-]+", others.partition(".")[0])}


def _named(folder: str, pattern: str, platform: str = system.SUBFOLDER) -> dict[str, Path]:
    paths = (bundled.FIXTURES / platform / folder).glob(pattern)
    return {path.stem.replace("_", "-"): path for path in sorted(paths)}


def sound() -> dict[str, Path]:
    return _named("reference", "*.toml")


def faulty() -> dict[str, FaultyFixture]:
    """This platform's. A flaw that both platforms can have has the same name on each."""
    paths = _named("faulty", "*/*.py") | _named("faulty", "*/*.cjs") | _named("faulty", "*/*.toml")
    return {name: FaultyFixture(path) for name, path in paths.items()}


def every_flaw() -> set[str]:
    """The names of the faulty fixtures of both platforms."""
    return {name for platform in ("", "windows") for name in _named("faulty", "*/*.*", platform)}


def adapters() -> dict[str, Path]:
    return sound() | _named("adapters", "*.toml", "")
