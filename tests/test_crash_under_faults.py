"""Under a fault, a task whose launcher was killed has as long to die as `crash` gives it, and no longer."""

import sys
from pathlib import Path

import pytest

from support import REPOSITORY, adapter, only, sandproof, scenarios

# Under the fault, its watch on the launcher is slow: it acts only after the survivors have been challenged.
LAUNCHER = """
import sys, time
from pathlib import Path
from faulty.members import is_launcher_dead
from reference import launch
from reference.supervisor import Supervisor

class NoticesLate(Supervisor):
    def finish(self, result):
        if is_launcher_dead(self.request) and Path(self.request.session, "slow").exists():
            challenge = Path(self.request.argv[4]).with_name("challenge")
            first, give_up = challenge.read_bytes(), time.monotonic() + 30
            while challenge.read_bytes() == first and time.monotonic() < give_up:
                time.sleep(0.01)
            time.sleep(float(sys.argv[2]))
        super().finish(result)

launch(NoticesLate)
"""


@pytest.mark.parametrize(("delay", "verdict"), [("0.3", "pass"), ("30", "fail")])
def test_late_death_is_judged_as_crash_judges_it(delay, verdict):
    Path("launcher.py").write_text(LAUNCHER)
    path = adapter(
        command=[sys.executable, "-S", "./launcher.py", "{request}", delay], promises=["crash", "fail-closed"]
    )
    with open(path, "a") as file:
        file.write(f'env = {{ PYTHONPATH = "{REPOSITORY / "fixtures"}" }}\n')
        file.write(
            '[[faults]]\nname = "slow"\ninject = ["touch", "{session}/slow"]\nrestore = ["rm", "{session}/slow"]\n'
        )
        file.write('confirm = ["test", "-e", "{session}/slow"]\n')
    sandproof("run", path, *only("fail-closed.named-faults"), "-n", 0)
    record = scenarios()["fail-closed.named-faults"]
    assert record["verdict"] == verdict, record["reason"]
    assert verdict == "pass" or "broke `crash`" in record["reason"]
