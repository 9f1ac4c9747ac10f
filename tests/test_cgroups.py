"""Finding the caller's own cgroups."""

import subprocess
import sys
from pathlib import Path

from sandproof.system.linux import cgroups
from support import need


def test_a_hierarchy_is_found_at_a_path_that_the_kernel_escapes():
    hierarchy, folder = next(iter(cgroups.own().items()))
    (place := Path("my\\x2dbox scope").absolute()).mkdir()
    code = f"from sandproof.system.linux import cgroups; print(cgroups.own()[{hierarchy!r}])"
    script = 'mount --bind "$1" "$2" && shift 2 && exec "$@"'
    command = [need("unshare"), "-Urm", "sh", "-c", script, "sh", folder, place, sys.executable, "-c", code]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == f"{place}\n"
