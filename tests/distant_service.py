"""No sandbox at all, on what looks like another machine that shares the workspace.

`FOLDER serve` starts it in the background, `FOLDER stay` in the foreground, and `FOLDER REQUEST` is its client.
"""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

os.chdir(sys.argv[1])  # a socket's path must be short
line = socket.socket(socket.AF_UNIX)
if sys.argv[2] not in ("serve", "stay"):
    line.connect("socket")
    socket.send_fds(line, [sys.argv[2].encode()], [0, 1, 2])
    sys.exit(line.recv(1)[0])

line.bind("socket")
line.listen()
print("ready", flush=True)
if sys.argv[2] == "serve" and os.fork():
    sys.exit(0)
while True:
    client, _ = line.accept()
    path, streams, *_ = socket.recv_fds(client, 4096, 3)
    request = json.loads(Path(path.decode()).read_bytes())
    # A loopback of its own, and no process that the host knows.
    python, _, _, _, *arguments = request["argv"]
    argv = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", python, "-IS", "-B", "-B", *arguments]
    given = dict(zip(("stdin", "stdout", "stderr"), streams, strict=True))
    client.send(bytes([subprocess.call(argv, cwd=request["workspace"], env=request["env"], **given) % 256]))
    for descriptor in streams:
        os.close(descriptor)
