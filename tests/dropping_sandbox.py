"""A time limit kept in the loop that writes to the caller: `dropping_sandbox.py wall|cpu SECONDS COMMAND...`.

Once it sees that the time is up, it kills the task and drops what it has not yet read.
"""

import os
import select
import subprocess
import sys
import time

import psutil

clock, limit, python, *arguments = sys.argv[1:]
# The host knows a task by its flags.
task = psutil.Popen([python, "-q", *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
began = time.monotonic()
streams = {task.stdout: sys.stdout.buffer, task.stderr: sys.stderr.buffer}
while streams:
    if (time.monotonic() - began if clock == "wall" else sum(task.cpu_times()[:2])) > float(limit):
        task.kill()
        os._exit(137)
    for source in select.select(list(streams), [], [], 0.02)[0][:1]:
        if data := source.read1():
            streams[source].write(data)
            streams[source].flush()
        else:
            del streams[source]
sys.exit(task.wait())
