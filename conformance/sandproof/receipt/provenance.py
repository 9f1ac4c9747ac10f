"""Say what was tested, with which suite, and in which CI job."""

import contextlib
import functools
import hashlib
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path

import msgspec

from sandproof import bundled, promises
from sandproof.adapter import template
from sandproof.adapter.environment import find_program, launcher_environment
from sandproof.adapter.model import Adapter
from sandproof.errors import UsageError
from sandproof.receipt.consistency import suite_digest
from sandproof.receipt.model import SandboxRecord, Suite
from sandproof.text import excerpt

_VERSION_SECONDS = 20
_SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".cjs", ".mjs")
# The package's folders that have no say in a verdict. A wheel has the last two there, and a checkout has not.
_NOT_THE_HARNESS = ("cli", "gate", "generated", "report", "fixtures", "scenarios")
# GitHub Actions, GitLab, Azure Pipelines, Buildkite, CircleCI and Jenkins.
_CI_VARIABLES = {
    "commit": "GITHUB_SHA CI_COMMIT_SHA BUILD_SOURCEVERSION BUILDKITE_COMMIT CIRCLE_SHA1 GIT_COMMIT",
    "run": "GITHUB_RUN_ID CI_PIPELINE_ID BUILD_BUILDID BUILDKITE_BUILD_ID CIRCLE_WORKFLOW_ID BUILD_ID",
    "attempt": "GITHUB_RUN_ATTEMPT SYSTEM_JOBATTEMPT",
}


def ci() -> dict[str, str]:
    facts = {
        fact: os.environ[name]
        for fact, names in _CI_VARIABLES.items()
        for name in reversed(names.split())
        if os.environ.get(name)
    }
    if (retries := os.environ.get("BUILDKITE_RETRY_COUNT", "")).isdecimal():
        facts["attempt"] = str(int(retries) + 1)
    return facts


def digest(path: Path) -> str:
    """SHA-256 of a file; for a folder, of its files' digests and relative paths, one to a line."""
    if not path.is_dir():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return _digest_of_all(_files(path))


def _files(folder: Path, within: Sequence[Path] = ()) -> dict[str, Path]:
    """A link to an outside folder is followed, since a build may be made of such links."""
    within = [*within, folder.resolve()]
    files = {}
    for each in folder.rglob("*"):
        name = each.relative_to(folder).as_posix()
        if each.is_file():
            files[name] = each
        elif each.is_symlink() and each.is_dir():
            target = each.resolve()
            if not any(target.is_relative_to(seen) or seen.is_relative_to(target) for seen in within):
                files |= {f"{name}/{inner}": path for inner, path in _files(target, within).items()}
    return files


def _digest_of_all(files: Mapping[str, Path]) -> str:
    lines = (f"{digest(files[name])}  {name}\n" for name in sorted(files) if "__pycache__" not in name)
    return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()


def suite(scenario_ids: Sequence[str], profiles: Sequence[str], adapter: Adapter) -> Suite:
    return Suite(
        version=metadata.version("sandproof"),
        sha256=suite_digest(_sources(), scenario_ids),
        sources=_sources(),
        scenarios=list(scenario_ids),
        profiles={
            name: promises.of_profile(name, takes=adapter.takes, copied=adapter.workspace == "copied")
            for name in profiles
        },
    )


@functools.cache
def _sources() -> str:
    package = _files(bundled.PACKAGE)
    harness = {name: path for name, path in package.items() if name.partition("/")[0] not in _NOT_THE_HARNESS}
    scenarios = {f"scenarios/{name}": path for name, path in _files(bundled.SCENARIOS).items()}
    return _digest_of_all(harness | scenarios)


def sandbox(adapter: Adapter) -> SandboxRecord:
    return SandboxRecord(
        name=adapter.name,
        version=version(adapter),
        adapter=adapter.source,
        adapter_sha256=adapter.sha256,
        promises=adapter.promises,
        lacks=list(adapter.lacks),
        takes=adapter.takes,
        supervisor=adapter.supervisor,
        workspace=adapter.workspace,
        fixed_limits=msgspec.to_builtins(adapter.fixed_limits),
        programs=_programs(adapter),
        subject={name: _subject_digest(adapter, name) for name in adapter.subject},
    )


def version(adapter: Adapter) -> str | None:
    if not adapter.version:
        return None
    values = template.static_values(adapter.folder)
    try:
        answer = subprocess.run(
            [template.fill(part, values) for part in adapter.version],
            env=launcher_environment(adapter),
            cwd=adapter.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_VERSION_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"{adapter.name}: the `version` command did not run: {error}") from None
    return excerpt((answer.stdout or answer.stderr).strip().partition(b"\n")[0]) or None


def _programs(adapter: Adapter) -> dict[str, str]:
    """The programs of the adapter's commands, the files among their arguments, and what it needs."""
    values = template.static_values(adapter.folder)
    names = [template.literal(adapter.class_file)] if adapter.class_file else []
    for command in adapter.commands:
        program, *arguments = (template.fill(word, values) for word in template.words(command) or [""])
        paths = (re.sub(r"^--?[\w-]+=", "", argument) for argument in arguments)
        names += [program, *(path for path in paths if os.path.isabs(path) and os.path.isfile(path))]
    digests = {}
    for name in (*names, *adapter.needs):
        # The first part may be "{command}", and a setuid program may be unreadable.
        with contextlib.suppress(UsageError, OSError):
            path = find_program(adapter, name, must_run=False)
            digests[str(path)] = digest(path)
    return digests


def changed_since(before: SandboxRecord, adapter: Adapter) -> list[str]:
    """Programs and subject files that were rebuilt or removed. A launcher may well write to a folder, or to a log."""
    values = template.static_values(adapter.folder)
    subjects = {Path(adapter.folder, template.fill(name, values)): was for name, was in before.subject.items()}
    files = {path: was for path, was in subjects.items() if "sha256:" not in str(path) and not path.is_dir()}
    for path, was in before.programs.items():
        if not os.path.isdir(path) and (os.access(path, os.X_OK) or Path(path).suffix in _SCRIPT_SUFFIXES):
            files[Path(path)] = was
    return [str(path) for path, was in files.items() if not path.is_file() or digest(path) != was]


def _subject_digest(adapter: Adapter, name: str) -> str:
    _, is_image, image_digest = name.partition("sha256:")
    if is_image:
        return image_digest
    path = Path(adapter.folder, template.fill(name, template.static_values(adapter.folder)))
    if not path.is_file() and not path.is_dir():
        raise UsageError(f"{adapter.name}: `subject` {path} is not a file or a folder")
    try:
        return digest(path)
    except OSError as error:
        raise UsageError(f"{adapter.name}: `subject` {path}: {error.strerror}") from None
