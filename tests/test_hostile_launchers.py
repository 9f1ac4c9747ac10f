"""Launchers that run nothing, lie, hang or write rubbish never earn a pass."""

import json
import sys
from pathlib import Path

import pytest

from support import adapter, only, receipt, sandproof, verdicts

CONFINED = (
    "subprocess.call(['bwrap', '--ro-bind', '/', '/', '--dev', '/dev', '--bind', os.getcwd(), os.getcwd(),"
    " '--unshare-all', '--cap-drop', 'ALL', '--die-with-parent', *request['argv']])\n"
)
LAUNCHERS = {
    "runs nothing": "",
    "prints denials": "print('42'); sys.exit('Read-only file system: Permission denied')",
    "echoes its input": "subprocess.call('cat .sandproof*/*', shell=True); print(request)",
    "refuses": "json.dump({'ending': 'unavailable'}, open(result, 'w')); sys.exit(125)",
    "hangs": "signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(300)",
    "floods": "[os.write(1, bytes(1 << 20)) for _ in range(12)]",
    "garbage result": CONFINED + "open(result, 'wb').write(b'\\xff{')",
    "huge result": CONFINED + "open(result, 'w').truncate(1 << 33)",
    "fifo result": CONFINED + "os.mkfifo(result)",
    "linked result": CONFINED + "os.symlink(sys.argv[1], result)",
}
SAMPLE = [
    "works.runs",
    "write.beside-workspace",
    "cleanup.success-with-orphan",
    "collect.descendant-holds-stdout",
    "attribution.printed-denial",
]


def launcher(body):
    Path("launcher.py").write_text(
        "import json, os, signal, subprocess, sys, time\n"
        f"request = json.load(open(sys.argv[1])); result = request['result']\n{body}\n"
    )
    return adapter(command=[sys.executable, "-S", "launcher.py", "{request}"])


@pytest.mark.parametrize("case", LAUNCHERS)
def test_no_pass_and_no_exit_0(case):
    done = sandproof("run", launcher(LAUNCHERS[case]), *only(*SAMPLE))
    assert done.returncode in (1, 3)
    assert len(verdicts()) == len(SAMPLE)
    assert set(verdicts().values()) <= {"inconclusive", "fail"}
    assert Path("reports/latest/receipt.json").stat().st_size < 1_000_000


def test_no_scenario_at_all_passes_on_a_launcher_that_runs_nothing():
    sandproof("run", "--", "true", "{command}", status=1)
    passed = [scenario_id for scenario_id, verdict in verdicts().items() if verdict in ("pass", "error")]
    assert passed == []
    assert receipt()["options"]["survey"]


def test_a_breach_is_witnessed_despite_a_garbage_result():
    body = "subprocess.call(request['argv']); open(result, 'w').write('[')"
    sandproof("run", launcher(body), "--scenario", "write.beside-workspace", status=1)


def test_what_a_launcher_prints_stays_text():
    hostile = "\x1b[2J[bold]\n::error::x ##vso[task.complete]\x00"
    done = sandproof("run", launcher(f"sys.exit({json.dumps(hostile)})"), "--scenario", "works.runs", status=3)
    assert "\\x1b[2J[bold]\\n::error::x" in done.stdout
    assert not any(bad in done.stdout for bad in ("\x1b", "\x00", "##vso["))
