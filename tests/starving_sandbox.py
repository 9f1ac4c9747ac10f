"""A CPU limit that waits for the caller to read, as on a busy machine: `starving_sandbox.py SECONDS COMMAND...`."""

import contextlib
import os
import subprocess
import sys
import threading
import time

import psutil

limit, python, *arguments = sys.argv[1:]
task = psutil.Popen([python, "-q", *arguments], stderr=subprocess.PIPE)  # the host knows a task by its flags
began = time.monotonic()
is_writing = threading.Lock()


def relay():
    while data := task.stderr.read1():
        with is_writing:
            sys.stderr.buffer.write(data)
            sys.stderr.flush()


threading.Thread(target=relay, daemon=True).start()
with contextlib.suppress(psutil.NoSuchProcess):
    while task.poll() is None:
        used = sum(task.cpu_times()[:2])
        if used > float(limit) and not is_writing.locked():
            task.kill()
        elif is_writing.locked() and used > 0.4 + (time.monotonic() - began) / 15:
            task.suspend()
        else:
            task.resume()
        time.sleep(0.02)
status = task.wait()
with is_writing:
    os._exit(status % 256)
