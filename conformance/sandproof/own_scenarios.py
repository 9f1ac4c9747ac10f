"""Load a team's own scenarios, from the folders that its adapter names. This runs the team's Python."""

import functools
import hashlib
import os
import re
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from sandproof import catalogue
from sandproof.adapter.model import Adapter
from sandproof.catalogue import Scenario
from sandproof.errors import UsageError, traceback_of
from sandproof.receipt import provenance

_DECLARES = re.compile(rb"^[ \t]*@(\w+\.)?scenario\(", re.MULTILINE)


@dataclass(frozen=True)
class ScenarioFile:
    path: Path
    module: ModuleType
    scenarios: list[Scenario]


def load(adapter: Adapter) -> dict[str, Scenario]:
    """The adapter's own scenarios by id, in catalogue order."""
    found: dict[str, Scenario] = {}
    for file in files(adapter):
        for each in file.scenarios:
            if (other := found.setdefault(each.id, each)) is not each:
                raise UsageError(f"the scenario id {each.id} is declared twice, in {other.file} and in {file.path}")
            if each.id in catalogue.load():
                raise UsageError(f"{file.path}: {each.id} is the id of a bundled scenario; choose another")
    return catalogue.in_order(found.values())


def with_bundled(adapter: Adapter | None) -> dict[str, Scenario]:
    """All that a run of this adapter lists."""
    return catalogue.in_order([*catalogue.load().values(), *(load(adapter) if adapter else {}).values()])


def files(adapter: Adapter) -> list[ScenarioFile]:
    found = [file for folder in adapter.scenario_folders.values() for file in _files_in(folder)]
    _require_distinct_helpers({file.path.parent for file in found})
    return found


@functools.cache
def _files_in(folder: Path) -> list[ScenarioFile]:
    catalogue.load()  # so that nothing bundled is first declared while a team's file is imported
    try:
        paths = sorted(filter(_may_hold_scenarios, provenance.scenario_files(folder).values()))
    except OSError as error:
        raise UsageError(f"`scenarios`: {error.filename}: {error.strerror}") from None
    # Last, so that a helper beside a scenario can be imported and hides no installed module.
    sys.path += dict.fromkeys(str(path.parent) for path in paths)
    before = len(catalogue.DECLARED)
    found = list(map(_imported, paths))
    kept = {_origin(each) for file in found for each in file.scenarios}
    for each in (each for each in catalogue.DECLARED[before:] if _origin(each) not in kept):
        raise UsageError(f"{each.file}: {each.id} would not run; give its function a name of its own, at the top level")
    if not any(file.scenarios for file in found):
        raise UsageError(f"`scenarios`: {folder} holds no scenario; write one in a file named test_*.py")
    return found


def _origin(scenario: Scenario) -> tuple[str, Path, int]:
    """The same for a file that is imported a second time, as another's helper."""
    return scenario.id, scenario.file, scenario.body.__code__.co_firstlineno


def _require_distinct_helpers(folders: Collection[Path]) -> None:
    """`import helper` gives the first of that name, whichever folder asks."""
    for path in (path for folder in folders for path in folder.glob("*.py")):
        imported = Path(getattr(sys.modules.get(path.stem), "__file__", None) or path)
        if imported != path and imported.parent in folders and not path.match("test_*") and path.stem != "conftest":
            raise UsageError(f"{imported} hides {path}; rename one, or write `from . import {path.stem}`")


def _may_hold_scenarios(path: Path) -> bool:
    """Programs are Python too, and must not be imported here."""
    return path.suffix == ".py" and (path.name.startswith("test_") or bool(_DECLARES.search(path.read_bytes())))


def _imported(path: Path) -> ScenarioFile:
    """Each folder is a package of its own, so that files of one name stay apart and relative imports work."""
    package = f"_sandproof_own_{hashlib.sha256(os.fsencode(path.parent)).hexdigest()[:12]}"
    sys.modules.setdefault(package, ModuleType(package)).__path__ = [str(path.parent)]
    module = sys.modules[f"{package}.{path.stem}"] = ModuleType(f"{package}.{path.stem}")
    module.__file__, module.__package__ = str(path), package
    try:
        # From the source, which the receipt's digest covers, and never from cached bytecode.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    except KeyboardInterrupt:
        raise
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    except BaseException as error:  # sys.exit and pytest.importorskip would make the run smaller too
        raise UsageError(
            f"{path} does not import: {type(error).__name__}: {error}. {traceback_of(error)}".strip()
        ) from None
    return ScenarioFile(path, module, list(filter(None, map(catalogue.declared_by, vars(module).values()))))
