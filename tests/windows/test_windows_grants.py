"""The reference's ledger of ACL changes. It is tried on registry keys, since Wine keeps no ACL on a file."""

import json
import os
import sys

import pytest

from sandproof import bundled
from sandproof.system.windows.objects import RegistryKey

sys.path.append(str(bundled.FIXTURES))
from windows.reference import dacl
from windows.reference.grants import MODIFY, Grants
from windows.reference.request import Request

SE_REGISTRY_KEY = 4
FIRST, SECOND = (f"S-1-15-2-1-2-3-4-5-6-{number}" for number in (1, 2))


class OnKeys(Grants):
    kind = SE_REGISTRY_KEY


@pytest.fixture
def key():
    key = RegistryKey()
    yield rf"CURRENT_USER\{key.name}"
    key.close()


@pytest.fixture
def begin(tmp_path):
    def begin(sid):
        (tmp_path / "request").write_text(json.dumps({"session": str(tmp_path)}))
        grants = OnKeys(Request(str(tmp_path / "request"), ()))
        grants.clear_stale()
        grants.begin(sid, sid)
        return grants

    return begin


def admitted(key):
    return [sid for sid in (FIRST, SECOND) if dacl.read(key, SE_REGISTRY_KEY).naming(sid)]


def test_each_task_takes_back_its_own_grant_alone(key, begin, tmp_path):
    before = set(dacl.read(key, SE_REGISTRY_KEY).entries)
    (first := begin(FIRST)).allow(key, MODIFY)
    (second := begin(SECOND)).allow(key, MODIFY)
    assert admitted(key) == [FIRST, SECOND]
    first.take_back()
    assert admitted(key) == [SECOND]
    second.take_back()
    assert set(dacl.read(key, SE_REGISTRY_KEY).entries) == before
    assert os.listdir(tmp_path) == ["request"]


def test_the_next_launch_clears_a_grant_that_a_crash_left(key, begin):
    (crashed := begin(FIRST)).allow(key, MODIFY)
    os.close(crashed.descriptor)
    assert admitted(key) == [FIRST]
    begin(SECOND).take_back()
    assert admitted(key) == []
