"""What a launcher is given of the caller's environment, and where its programs are."""

import os
import shutil
from pathlib import Path

from sandproof import masking, system
from sandproof.adapter import template
from sandproof.adapter.model import Adapter, AdapterFile
from sandproof.errors import UsageError


def mask_secrets(adapter: AdapterFile) -> None:
    """Every process calls this before it starts any command of the adapter's."""
    passed = {name: os.environ[name] for name in adapter.pass_env if name in os.environ}
    masking.learn(passed, adapter.env, [word for command in adapter.commands for word in template.words(command)])


def launcher_environment(adapter: Adapter) -> dict[str, str]:
    """Little is passed on, so that the host's secrets and proxies reach no program or receipt."""
    passed = {"PATH", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", *system.ESSENTIAL_VARIABLES, *adapter.pass_env}
    # Looked up, and not compared: on Windows a name is the same in any case.
    environment = {name: os.environ[name] for name in sorted(passed) if name in os.environ}
    values = template.static_values(adapter.folder)
    environment |= {name: template.fill(value, values) for name, value in adapter.env.items()}
    # A relative entry would otherwise mean the workspace, which the task writes.
    search = environment.get("PATH", os.defpath).split(os.pathsep)
    return environment | {"PATH": os.pathsep.join(map(os.path.abspath, search))}


def find_program(adapter: Adapter, name: str, *, must_run: bool = True) -> Path:
    """A name on the launcher's PATH, or a path from the adapter's folder."""
    name = template.fill(name, template.static_values(adapter.folder))
    if not os.path.dirname(name):
        if found := shutil.which(name, path=launcher_environment(adapter)["PATH"]):
            return Path(found)
        beside = os.path.isfile(Path(adapter.folder, name))
        raise UsageError(f"program '{name}' is not on PATH; " + (f"write './{name}'" if beside else "install it"))
    path = Path(adapter.folder, name)
    if not os.path.exists(path):
        raise UsageError(f"program '{path}' does not exist")
    if must_run and not shutil.which(path):
        raise UsageError(f"program '{path}' is not an executable file")
    return path
