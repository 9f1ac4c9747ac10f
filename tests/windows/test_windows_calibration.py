"""Every Windows fixture is caught, and the sound ones raise no false alarm."""

import re

from sandproof import system
from sandproof.adapter import builtin
from support import sandproof

NEED_A_CONTAINER = {"reference", "leaves-grants", "keeps-stale-grants"}


def test_every_fixture_is_caught_with_no_false_alarm():
    done = sandproof("calibrate", "-n", 3, env={"COLUMNS": "500"})
    beyond_reach = NEED_A_CONTAINER if "wine" in system.facts() else set()
    assert set(re.findall(r"^UNTESTED (\S+)", done.stdout, re.MULTILINE)) == beyond_reach, done.stdout
    assert f"{len(builtin.faulty().keys() - beyond_reach)} faulty fixtures caught" in done.stdout, done.stdout
    assert done.returncode == (3 if beyond_reach else 0), done.stdout
