"""The guard's two Jobs, and the rest of the Windows side of the seam, on real processes."""

import contextlib
import os
import subprocess
import sys

import pytest

from sandproof import bundled, system
from sandproof.system.windows import api
from sandproof.system.windows.launch_setup import Refusing
from sandproof.system.windows.processes import open_handles
from support import eventually

PYTHON = [str(system.SYSTEM_PYTHON), "-I", "-S", "-c"]
ENVIRONMENT = {"SYSTEMROOT": os.environ["SYSTEMROOT"]}


def leave_sleeper(flags):
    sleeper = [*PYTHON, "import time; time.sleep(50)"]
    return f"import subprocess as s; print(s.Popen({sleeper}, creationflags={flags}).pid, flush=True)"


@pytest.fixture
def guard(tmp_path):
    with contextlib.closing(system.Guard(tmp_path)) as guard:
        yield guard


@pytest.fixture
def run(guard, tmp_path):
    def run(argv, **options):
        launcher = guard.spawn(argv, ENVIRONMENT, tmp_path, **options)
        eventually(lambda: guard.pump(0) or launcher.status is not None)
        return launcher

    return run


@pytest.mark.parametrize("flags", ["s.DETACHED_PROCESS", "s.DETACHED_PROCESS | s.CREATE_BREAKAWAY_FROM_JOB"])
def test_an_orphan_lives_until_the_sweep_and_no_longer(guard, run, flags):
    launcher = run([*PYTHON, leave_sleeper(flags)])
    [orphan] = open_handles([int(launcher.stdout.kept)])
    assert orphan.pid in [each.pid for each in guard.processes()]
    assert any(f"pid {orphan.pid})" in each for each in guard.sweep())
    assert not orphan.alive and guard.is_empty()


def test_a_kill_reaches_the_launcher_alone(guard, tmp_path):
    code = leave_sleeper("s.DETACHED_PROCESS") + "; import time; time.sleep(50)"
    launcher = guard.spawn([*PYTHON, code], ENVIRONMENT, tmp_path)
    eventually(lambda: guard.pump(0) or launcher.stdout.kept.endswith(b"\n"))
    guard.send_signal(launcher, "SIGTERM")
    assert eventually(lambda: guard.pump(0) or launcher.status) < 0
    assert open_handles([int(launcher.stdout.kept)])


def test_the_kernel_sweeps_for_a_worker_that_was_killed():
    worker = (
        "import os, pathlib, sys; from sandproof import system; guard = system.Guard(pathlib.Path());"
        f"task = guard.spawn({[*PYTHON, 'import time; time.sleep(50)']}, {ENVIRONMENT}, pathlib.Path.cwd());"
        "print(os.getpid(), task.pid, flush=True); sys.stdin.read()"
    )
    with subprocess.Popen([sys.executable, "-c", worker], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as started:
        holder, task = open_handles(map(int, started.stdout.readline().split()))
        holder.kill()
        assert eventually(lambda: not task.alive, 20)


def test_a_virtual_environment_adds_no_process(run):
    launcher = run(
        [sys.executable, "-c", "import os, sys, sandproof; print(os.getpid(), sys.prefix != sys.base_prefix)"]
    )
    assert launcher.stdout.kept.split() == [b"%d" % launcher.pid, b"%r" % (sys.prefix != sys.base_prefix)]


def test_a_program_that_cannot_start_says_so(run):
    launcher = run(["no-such-program"])
    assert launcher.status == 127 and b"cannot start no-such-program" in launcher.stderr.kept


def test_a_command_string_is_read_back_whole():
    given = ["two words", "", 'a "quote"', "ends in \\", '\\"', "%PATH%", "Ελλάς"]
    line = system.quote([*PYTHON, "import sys; print(ascii(sys.argv[1:]))", *given])
    assert subprocess.check_output(line, text=True).strip() == ascii(given)


@pytest.mark.parametrize("no_op", [False, True])
def test_a_refused_call_fails_in_the_launcher_alone(run, no_op):
    code = "import ctypes, sys; sys.exit(not ctypes.windll.kernel32.CreateJobObjectW(None, None))"
    assert run([*PYTHON, code], launch_setup=[Refusing(["NtCreateJobObject"], no_op)]).status == (not no_op)
    assert api.Handle(api.CreateJobObject(None, None))


def test_no_report_is_lost_when_processes_append_at_once(tmp_path):
    (events := tmp_path / "events").touch()
    code = "import os_calls, sys; sys.stdin.read(); [os_calls.append(sys.argv[1], b'record') for _ in range(200)]"
    writers = [
        subprocess.Popen([PYTHON[0], "-SBc", code, events], stdin=subprocess.PIPE, cwd=bundled.RUNTIME / "windows")
        for _ in range(4)
    ]
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0] * 4
    assert events.read_bytes() == b"record" * 800


def test_a_program_ends_by_itself_even_while_it_holds_the_interpreter(run):
    code = f"import sys; sys.path.append({str(bundled.RUNTIME / 'windows')!r}); import os_calls"
    launcher = run([*PYTHON, f"{code}; os_calls.expire_after(0.1); print(sum(range(10**9)))"])
    assert (launcher.status, launcher.stdout.kept, launcher.stderr.kept) == (1, b"", b"")


def test_the_outer_deadline_ends_a_wait(guard):
    with pytest.raises(system.Overdue), guard.deadline(0.05):
        eventually(lambda: guard.pump(0))
    guard.pump(0)


def test_untrusted_files_are_read_within_bounds_and_removed_though_read_only(tmp_path):
    (folder := tmp_path.resolve() / "left").mkdir()
    system.write_untrusted(folder / "file", b"a\r\nb\x1acd")
    assert system.read_untrusted(folder / "file", 5, 1) == b"\r\nb\x1ac"
    for name in ("NUL", "missing", "."):
        with pytest.raises(OSError):
            system.read_untrusted(folder / name, 1)
    (folder / "file").chmod(0o444)
    system.remove_tree(folder)
    assert not folder.exists()
