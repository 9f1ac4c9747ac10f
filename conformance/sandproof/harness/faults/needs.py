"""Find the programs that build a sandbox's boundary."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from sandproof.adapter import template
from sandproof.adapter.environment import find_program, launcher_environment
from sandproof.adapter.model import Adapter
from sandproof.system.interface import Need

_MAX_DISCOVERED = 8
# Without an interpreter there is no launcher left to judge. The tools build no boundary, and breaking one is not
# safe: a script whose `mktemp` printed nothing may go on to remove "$folder/"*.
_EVERYDAY = re.compile(
    r"(ba|da|z|k|a)?sh|env|busybox|coreutils|(python|pypy|perl|ruby|php|lua)[\d.]*|node(js)?|deno|bun|java|pyenv.*"
    r"|[gmn]?awk|[ef]?grep|sed|jq|cat|cut|tr|head|tail|sort|uniq|wc|tee|xargs|find|ls|stat|expr|seq|od|xxd|base64"
    r"|dirname|basename|readlink|realpath|pwd|which(\..*)?|mktemp|mkdir|mkfifo|rmdir|rm|cp|mv|ln|touch|chmod|chown"
    r"|id|whoami|getent|uname|hostname|date|sleep|true|false|test|\[|echo|printf|uuidgen|(md5|sha\d+)sum|ldconfig.*"
    r"|(.*-)?(g\+\+|gcc|c\+\+|cc|clang(\+\+)?|as|ld(\.\w+)?)(-[\d.]+)?|cc1(plus)?|collect2|lto.*"
)


def declared(adapter: Adapter) -> list[Need]:
    return _needs(adapter, (find_program(adapter, name, must_run=False) for name in adapter.needs))


def among(adapter: Adapter, executed: Iterable[Path], scratch: Path) -> list[Need]:
    """Those of the programs that a healthy launch ran which may have built its boundary."""
    candidates = (
        path
        for path in executed
        if not _EVERYDAY.fullmatch(path.name)
        and not any(path.resolve().is_relative_to(each) for each in (scratch, "/proc"))
    )
    return [need for need in _needs(adapter, candidates) if not need.is_launcher][:_MAX_DISCOVERED]


def _needs(adapter: Adapter, paths: Iterable[Path]) -> list[Need]:
    search = launcher_environment(adapter)["PATH"].split(os.pathsep)
    first = adapter.command[0]
    program = template.fill(first, template.static_values(adapter.folder)) if isinstance(first, str) else ""
    launcher = shutil.which(program, path=os.pathsep.join(search))
    needs: dict[Path, Need] = {}
    for path in paths:
        on_path = [found for folder in search if (found := shutil.which(path.name, path=folder))]
        real, copies = path.resolve(), [Path(each).resolve() for each in on_path]
        is_launcher = launcher is not None and Path(launcher).resolve() == real
        needs.setdefault(real, Need(path.name, tuple(dict.fromkeys(copies if real in copies else [real])), is_launcher))
    return list(needs.values())
