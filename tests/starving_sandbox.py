"""A CPU limit that waits for the caller to read, as on a busy machine: `starving_sandbox.py SECONDS COMMAND...`.

One write at a time goes to the caller, so a full stderr also holds back whatever the task reports on stdout.
"""

import contextlib
import os
import subprocess
import sys
import threading
import time

import psutil

limit, python, *arguments = sys.argv[1:]
# The host knows a task by its flags.
task = psutil.Popen([python, "-q", *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
began = time.monotonic()
is_writing = threading.Lock()


def relay(source, destination):
    while data := source.read1():
        with is_writing:
            destination.write(data)
            destination.flush()


streams = [(task.stdout, sys.stdout.buffer), (task.stderr, sys.stderr.buffer)]
relays = [threading.Thread(target=relay, args=each, daemon=True) for each in streams]
for each in relays:
    each.start()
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
for each in relays:
    each.join()
os._exit(status % 256)
