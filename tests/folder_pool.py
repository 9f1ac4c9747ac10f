"""Two workers that take turns, each task in a copy of its workspace. `folder_pool.py REQUEST FLAW...`"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

request, flaws = json.loads(Path(sys.argv[1]).read_text()), sys.argv[2:]
session, workspace = Path(request["session"]), request["workspace"]
job, own, kept = session / request["task_id"], session / "own", session / "tmp"
with open(session / "turns", "ab") as turns:
    worker = turns.tell() if "never-reuses-a-name" in flaws else turns.tell() % 2
    turns.write(b".")
shutil.copytree(workspace, job, symlinks=True)
own.mkdir(exist_ok=True)
kept.mkdir(exist_ok=True)

box = ["bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--dev", "/dev", "--proc", "/proc"]
box += ["--bind", kept, "/tmp"] if "second-keeps-tmp" in flaws and worker else ["--tmpfs", "/tmp"]
for path in ["/usr", "/bin", "/lib", "/lib64", *request["readable"]]:
    box += ["--ro-bind-try", path, path]
if "lends-a-copy" in flaws:
    box += ["--bind", shutil.copytree(own, f"{job}.own"), own]
status = subprocess.call([*box, "--bind", job, workspace, "--chdir", workspace, *request["argv"]], env=request["env"])
if "lends-a-copy" in flaws:
    shutil.copytree(f"{job}.own", own, dirs_exist_ok=True)
Path(request["result"]).write_text(json.dumps({"ending": "exited", "exit_code": status, "worker": worker}))
sys.exit(status)
