"""Every Windows fixture is caught, and the sound ones raise no false alarm."""

import re

from sandproof import system
from sandproof.adapter import builtin
from support import sandproof

NEED_A_CONTAINER = {"reference", "leaves-grants", "keeps-stale-grants"}
# Calibration accepts `not-applicable` on a sound fixture, so a scenario that stopped applying shows only in the count.
PASSES_OF_THE_JOB_LAYER = 70


def test_every_fixture_is_caught_with_no_false_alarm():
    done = sandproof("calibrate", "-n", 4, "--examples", 2)
    print(done.stdout)
    beyond_reach = NEED_A_CONTAINER if "wine" in system.facts() else set()
    assert set(re.findall(r"^UNTESTED (\S+)", done.stdout, re.MULTILINE)) == beyond_reach
    assert set(re.findall(r"^caught +(\S+)", done.stdout, re.MULTILINE)) == builtin.faulty().keys() - beyond_reach
    assert int(re.search(r"(\d+) passes on sound fixtures", done.stdout)[1]) >= PASSES_OF_THE_JOB_LAYER
    assert done.returncode == (3 if beyond_reach else 0)
