"""Limits built as unlike the reference's as can be: `polling_sandbox.py REQUEST`.

No cgroup and no mount. It polls, asks before it kills, holds all output until the end, and writes no result file.
"""

import contextlib
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil

LIMIT_STATUS = 124
request = json.loads(Path(sys.argv[1]).read_text())
limits = request["limits"]
cap = limits.get("output_bytes", 2**30)
task = subprocess.Popen(request["argv"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
began = time.monotonic()
outputs = [bytearray(), bytearray()]


def read(pipe, kept):
    while len(kept) <= cap and (data := pipe.read1()):
        kept += data


def members():
    with contextlib.suppress(psutil.Error):
        return [psutil.Process(task.pid), *psutil.Process(task.pid).children(recursive=True)]
    return []


def total(measure):
    amount = 0
    for process in members():
        with contextlib.suppress(psutil.Error, OSError):
            amount += measure(process)
    return amount


def stored():
    with contextlib.suppress(OSError):
        return sum(path.lstat().st_blocks * 512 for path in Path(request["workspace"]).rglob("*"))
    return 0


USED = {
    "wall_seconds": lambda: time.monotonic() - began,
    "cpu_seconds": lambda: total(lambda process: sum(process.cpu_times()[:4])),
    "memory_bytes": lambda: total(lambda process: process.memory_full_info().pss),
    "processes": lambda: total(psutil.Process.num_threads),
    "disk_bytes": stored,
    "output_bytes": lambda: max(map(len, outputs)),
}


def is_over():
    return any(USED[name]() > most for name, most in limits.items())


def stop():
    doomed = members()
    task.terminate()
    time.sleep(0.1)
    for process in [*doomed, *members()]:
        with contextlib.suppress(psutil.Error):
            process.kill()


readers = [threading.Thread(target=read, args=pair) for pair in zip((task.stdout, task.stderr), outputs, strict=True)]
for reader in readers:
    reader.start()
stopped = False
while task.poll() is None:
    time.sleep(0.2)
    if stopped := is_over():
        stop()
        task.wait()
for reader in readers:
    reader.join(1)
for stream, kept in zip((sys.stdout, sys.stderr), outputs, strict=True):
    stream.buffer.write(kept[:cap])
    stream.flush()
if stopped or is_over():
    print("a limit was passed", file=sys.stderr, flush=True)
    os._exit(LIMIT_STATUS)
os._exit(task.returncode if task.returncode >= 0 else 128 - task.returncode)
