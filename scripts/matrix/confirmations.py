"""The scripts in confirm/, which show a broken promise with no help from sandproof.

Each has a line `# Confirms SANDBOX: SCENARIO...`, starts in an empty folder, and exits 0 if it sees the breach.
"""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from sandproof.system.linux.cgroups import CgroupScope

FOLDER = Path(__file__).with_name("confirm")
_LONGEST_SECONDS = 120


def scenarios_by_script(sandbox: str) -> dict[str, list[str]]:
    heading = re.compile(rf"^# Confirms {re.escape(sandbox)}: (.*)", re.MULTILINE)
    found = {path.name: " ".join(heading.findall(path.read_text())).split() for path in sorted(FOLDER.glob("*.sh"))}
    return {script: scenarios for script, scenarios in found.items() if scenarios}


def sees_its_breach(script: str) -> bool:
    command = ["timeout", "--signal=KILL", str(_LONGEST_SECONDS), "sh", "-eu", str(FOLDER / script)]
    # Not under /tmp, which several sandboxes replace with one of their own.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        # So that whatever cgroups and processes a sandbox leaves can be removed.
        nest = CgroupScope(f"sandproof-confirm-{os.getpid()}")
        try:
            nest.enter()
            return subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL).returncode == 0
        finally:
            nest.leave()
