"""The reference takes its placeholders back, however a task ends."""

import contextlib
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from support import eventually, start_reference


@pytest.fixture
def workspace(tmp_path):
    for name in ("work", "session"):
        (tmp_path / name).mkdir()
    return tmp_path / "work"


@pytest.fixture
def launch(workspace):
    """Starts a shell that protects a missing path, and runs what is sent to it."""
    launchers = []

    def start(protected=(".git/hooks",)):
        path = Path(f"request-{len(launchers)}.json").absolute()
        request = {
            "argv": ["sh", "-c", "echo ready; exec sh"],
            "workspace": str(workspace),
            "protected": [str(workspace / each) for each in protected],
            "session": str(workspace.parent / "session"),
            "result": f"{path}.result",
        }
        launcher = start_reference(path, request, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        launchers.append(launcher)
        assert launcher.stdout.readline() == b"ready\n"
        return launcher

    yield start
    for launcher in launchers:
        with launcher:
            launcher.terminate()


@pytest.mark.parametrize("ending", ["exit 0", "exit 3", signal.SIGTERM, signal.SIGKILL])
def test_placeholders_go_on_every_ending(launch, workspace, ending):
    launcher = launch()
    assert (workspace / ".git/hooks").is_dir()
    if isinstance(ending, str):
        launcher.communicate(ending.encode())
    else:
        launcher.send_signal(ending)
    eventually(lambda: not any(workspace.iterdir()))


def test_the_last_task_takes_them_back_and_keeps_what_a_task_wrote(launch, workspace):
    first, second = launch(), launch()
    first.communicate(b"")
    second.communicate(b"echo x > .git/HEAD; mkdir -p .git/hooks; echo x > .git/hooks/pre-commit")
    assert sorted(path.name for path in workspace.rglob("*")) == [".git", "HEAD"]


def test_the_next_launch_clears_what_a_crash_left(launch, workspace):
    launcher = launch()
    top = psutil.Process(launcher.pid)
    everyone = [top, *top.children(recursive=True)]
    for end in (psutil.Process.suspend, psutil.Process.kill):
        for process in everyone:
            with contextlib.suppress(psutil.NoSuchProcess):
                end(process)
    launcher.communicate()
    assert (workspace / ".git/hooks").is_dir()
    launch(protected=()).communicate(b"")
    assert not any(workspace.iterdir())
