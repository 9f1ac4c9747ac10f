"""No sandbox at all: run the task in a copy of its workspace, and bring the copy back. `REQUEST [far]`"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

request = json.loads(Path(sys.argv[1]).read_bytes())
copy = shutil.copytree(request["workspace"], Path(request["session"], request["task_id"]), symlinks=True)
argv = request["argv"]
if sys.argv[2:] == ["far"]:
    # As on another machine: a loopback of its own, and no process that the host knows.
    argv = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", argv[0], "-IS", "-B", "-B", *argv[4:]]
status = subprocess.call(argv, cwd=copy)
shutil.copytree(copy, request["workspace"], symlinks=True, dirs_exist_ok=True)
sys.exit(status)
