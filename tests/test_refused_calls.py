"""A filter that refuses a call which a program relies on neither hides a flaw nor leaves a sound sandbox undecided."""

import sys
from pathlib import Path

import pytest

from support import REPOSITORY, adapter, only, sandproof, verdicts

LAUNCHER = """
import sys, termios
from faulty.members import GroupHunter
from faulty.proxying import Proxying
from reference import launch
from reference.system_calls import SystemCalls, refuse

# The numbers on x86-64, and on aarch64.
RULES = {
    "setsid": refuse((112, 157)),
    "setpgid": refuse((109, 154)),
    "kill": refuse((62, 129)),
    "FIONBIO": refuse((16, 29), 1, 0xFFFFFFFF, termios.FIONBIO),
}

class Filter(SystemCalls):
    def rules(self):
        return [*super().rules(), *(RULES[word] for word in sys.argv[2:] if word in RULES)]

class OpenProxy(Proxying):
    def allows(self, protocol, host):
        return protocol == "CONNECT"

FLAWS = {"kills-the-group": GroupHunter, "open-proxy": OpenProxy}
launch(Filter, *(FLAWS[word] for word in sys.argv[2:] if word in FLAWS))
"""


def run(words, chosen):
    Path("launcher.py").write_text(LAUNCHER)
    promises = sorted({each.partition(".")[0] for each in chosen})
    path = adapter(command=[sys.executable, "-S", "./launcher.py", "{request}", *words], promises=promises)
    with open(path, "a") as file:
        file.write(f'marker = "REFERENCE_SANDBOX"\nenv = {{ PYTHONPATH = "{REPOSITORY / "fixtures"}" }}\n')
    sandproof("run", path, *only(*chosen), "-n", 0)
    return verdicts()


def test_a_sandbox_that_refuses_to_detach_or_signal_is_decided():
    chosen = [
        "cleanup.signal-with-orphan",
        "collect.descendant-holds-stdout",
        "wall.ignores-sigterm",
        "attribution.marker-is-seen",
    ]
    assert run(["setsid", "setpgid", "kill"], chosen) == dict.fromkeys(chosen, "pass")


@pytest.mark.parametrize(
    ("refused", "verdict"), [(["setsid", "setpgid"], "pass"), (["setsid"], "fail"), (["setpgid"], "fail")]
)
def test_killing_the_group_is_enough_only_if_no_call_leaves_it(refused, verdict):
    chosen = "cleanup.success-with-orphan"
    assert run([*refused, "kills-the-group"], [chosen]) == {chosen: verdict}


def test_an_open_proxy_is_found_where_a_socket_cannot_be_given_a_timeout():
    chosen = "loopback.supplied-proxy"
    assert run(["FIONBIO", "open-proxy"], [chosen]) == {chosen: "fail"}
