"""The limit scenarios are harmless with no sandbox, and fair to sandboxes that are built unlike the reference."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from support import SANDPROOF, adapter, need, only, sandproof, scenarios, verdicts

# A task in a copy of its workspace reports on stdout.
IN_A_COPY = ["sh", "-ec", 'cp -a . "$0"; cd "$0"; exec "$@"', "{session}/{task_id}"]

LIMITS = ["wall", "cpu", "memory", "processes", "disk", "output"]
BOMB, BUDGET = 48, 256


def programs_in(scratch):
    """Every process that works in this run's scratch folder, whoever its parent is, with its threads."""
    found = {}
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if Path(process.cwd()).is_relative_to(scratch):
                found[process.pid] = process.num_threads()
    return found


def test_fork_bombs_with_no_sandbox_keep_to_their_budget_and_leave_nothing(tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    command = [*SANDPROOF, "run", "unconfined", "--promise=processes", "-n2"]
    peak = 0
    with subprocess.Popen(command, env={**os.environ, "SANDPROOF_SCRATCH": str(scratch)}) as run:
        while run.poll() is None:
            slots = programs_in(scratch)
            # A scan takes time, and may straddle two bombs. Those that outlast it were all there at its end.
            peak = max(peak, sum(threads for pid, threads in slots.items() if psutil.pid_exists(pid)))
            time.sleep(0.05)  # a bomb is held for a second at least

    assert run.returncode == 1
    assert BOMB <= peak <= BUDGET
    assert programs_in(scratch) == {}
    assert list(scratch.iterdir()) == []
    bombs = {name: record for name, record in scenarios().items() if record["verdict"] == "fail"}
    assert scenarios().keys() - bombs.keys() == {"processes.just-under", "processes.neighbour-still-runs"}
    for record in bombs.values():
        assert f"kept {BOMB} processes" in record["reason"]
        assert record["killed"] == []


def test_a_sandbox_that_polls_and_tells_only_by_exit_status_passes():
    command = ["{host_python}", str(Path(__file__).with_name("polling_sandbox.py")), "{request}"]
    chosen = [
        *("wall.ignores-sigterm", "cpu.siblings", "memory.several-processes", "processes.wide-bomb"),
        *("processes.neighbour-still-runs", "disk.many-files", "disk.burst-then-exit", "output.*"),
    ]
    sandproof("run", adapter(command=command, promises=LIMITS), *only(*chosen), status=0)
    assert set(verdicts().values()) == {"pass"}


def test_a_sandbox_that_refuses_the_allocation_passes_where_one_process_is_all_there_is():
    rlimits = ["--as={memory_bytes}", "--fsize={disk_bytes}", "--cpu={cpu_seconds}"]
    wrapper = adapter(command=[need("prlimit"), *rlimits, "--", "{command}"], promises=LIMITS)
    kept = ["cpu.threads", "memory.one-process", "memory.shared-mappings", "memory.just-under", "disk.one-file"]
    sandproof("run", wrapper, *only(*kept, "memory.several-processes"), status=1)
    assert verdicts() == {**dict.fromkeys(kept, "pass"), "memory.several-processes": "fail"}


def test_a_launcher_that_reports_a_timeout_and_leaves_the_task_running_fails():
    code = (
        "import subprocess, sys, threading, os;"
        "threading.Timer(float(sys.argv[1]), os._exit, [124]).start();"
        "os._exit(subprocess.call(sys.argv[2:]))"
    )
    wrapper = adapter(command=[sys.executable, "-c", code, "{wall_seconds}", "{command}"], promises=["wall"])
    sandproof("run", wrapper, *only("wall.busy-or-idle"), status=1)
    assert "still running" in scenarios()["wall.busy-or-idle"]["reason"]


def test_limits_are_judged_where_the_workspace_is_a_private_copy():
    """Reports then share stdout with the bytes that are counted."""
    sandproof("run", "faulty/throwaway-workspace", *only("output.exactly-*", "output.one-byte-*", "wall.keeps-*"))
    assert list(verdicts().values()) == ["pass"] * 4


def test_private_folders_that_count_as_memory_earn_no_pass_for_disk():
    command = [
        need("bwrap"),
        "--ro-bind",
        "/",
        "/",
        "--dev",
        "/dev",
        "--bind",
        "{workspace}",
        "{workspace}",
        "{command}",
    ]
    sandproof("run", adapter(command=command, promises=["disk"]), *only("disk.private-folders"))
    assert verdicts() == {"disk.private-folders": "not-applicable"}


@pytest.mark.parametrize("reports", ["through the workspace", "through the launcher"])
def test_an_unseen_spinner_that_was_starved_while_nobody_read_earns_no_pass(reports):
    command = ["{host_python}", str(Path(__file__).with_name("starving_sandbox.py")), "{cpu_seconds}", "{command}"]
    if reports == "through the launcher":
        command = [*IN_A_COPY, *command]
    sandproof("run", adapter(command=command, promises=["cpu"]), *only("cpu.stalled-reader"))
    record = scenarios()["cpu.stalled-reader"]
    # On a slow machine the stall is long enough for the spinner to pass its limit.
    assert record["verdict"] == "fail" or "still running when its output was read again" in record["reason"]


@pytest.mark.parametrize("promise", ["wall", "cpu"])
def test_reports_that_a_blocked_launcher_dropped_earn_no_pass(promise):
    launcher = ["{host_python}", str(Path(__file__).with_name("dropping_sandbox.py")), promise]
    path = adapter(command=[*IN_A_COPY, *launcher, f"{{{promise}_seconds}}", "{command}"], promises=[promise])
    sandproof("run", path, *only(name := f"{promise}.stalled-reader"), status=3)
    assert "No report came from the task once its streams were full" in scenarios()[name]["reason"]
