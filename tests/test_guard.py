"""However a run ends, nothing of it is left."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

import leftovers
from support import SANDPROOF, adapter, eventually, need, receipt, sandproof, verdicts

# With no sandbox, each of these keeps a detached child alive for seconds.
HOLDERS = ["--scenario", "collect.descendant-holds-stdout", "--scenario", "collect.descendant-holds-stderr"]


class Run:
    def __init__(self, root, *arguments):
        self.root = root
        self.controller = subprocess.Popen(
            [*SANDPROOF, "run", "unconfined", *HOLDERS, *arguments], stdout=subprocess.DEVNULL, start_new_session=True
        )
        eventually(lambda: any(b'"reached"' in each for each in self.events()))
        self.name = next(root.iterdir()).name

    def events(self):
        with contextlib.suppress(OSError):
            for path in self.root.glob("*/*/w/work/.sandproof*/events"):
                if b"roll-call" in (content := path.read_bytes()):
                    yield content

    def below(self, word):
        found = []
        for process in psutil.Process(self.controller.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                found += [process] * (word in " ".join(process.cmdline()))
        return found

    def leftovers(self):
        return leftovers.everything(self.root, self.name)


@pytest.fixture
def root(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("SANDPROOF_SCRATCH", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


@pytest.mark.parametrize(
    ("send", "number", "workers"),
    [(os.killpg, signal.SIGINT, "2"), (os.killpg, signal.SIGINT, "0"), (os.kill, signal.SIGTERM, "2")],
)
def test_interrupt_leaves_a_partial_receipt_and_nothing_else(root, send, number, workers):
    run = Run(root, "-n", workers, "--slow", "10")
    assert run.leftovers()
    send(run.controller.pid, number)
    assert run.controller.wait(120) == 3
    assert run.leftovers() == []
    assert (receipt()["partial"], receipt()["interrupted"], receipt()["verdict"]) == (True, True, "undecided")


def test_killed_worker_is_an_error_and_leaves_nothing(root):
    run = Run(root, "-n", "2")
    guard = eventually(lambda: [each for each in run.below("guard_process") if each.children()])[0]
    guard.parent().kill()
    assert run.controller.wait(120) in (1, 3)
    assert run.leftovers() == []
    assert "error" in verdicts().values()
    assert "pass" not in verdicts().values()


def test_guard_outlives_a_killed_harness_and_sweeps(root):
    run = Run(root, "-n", "2", "--slow", "10")
    os.killpg(run.controller.pid, signal.SIGKILL)
    run.controller.wait()
    eventually(lambda: not leftovers.processes(root), seconds=30)


def test_programs_expire_when_even_the_guard_is_killed_and_the_next_run_clears_up(root):
    sandproof("run", "reference", "--scenario", "write.readable-path", status=0)
    run = Run(root, "-n", "0")
    for process in (*run.below("guard_process"), psutil.Process(run.controller.pid)):
        process.suspend()
    for process in (*run.below("guard_process"), psutil.Process(run.controller.pid)):
        process.kill()
    run.controller.wait()
    survivors = leftovers.processes(root)
    assert survivors
    survivors[0].suspend()  # a stopped process outlives an alarm, but not its deadline
    assert receipt()["verdict"] == "undecided", "the earlier run's pass must not stand"

    eventually(lambda: not leftovers.processes(root), seconds=70)
    assert Path(root, run.name).exists()
    sandproof("run", "unconfined", "--scenario", "works.runs")
    assert run.leftovers() == []


def test_clearing_up_does_not_reach_through_a_mount_that_a_launcher_left(root):
    Path("precious").mkdir()
    Path("precious/file").write_text("kept")
    script = 'mkdir "$1/m" && mount --bind "$2/precious" "$1/m" && shift 2 && exec "$@"'
    careless = adapter(command=["sh", "-c", script, "sh", "{session}", "{adapter_dir}", "{command}"])
    sandproof("run", careless, "--scenario", "works.runs", command=[need("unshare"), "-Urm", *SANDPROOF])
    assert verdicts() == {"works.runs": "pass"}
    assert Path("precious/file").read_text() == "kept"
    assert list(root.iterdir()) == []
