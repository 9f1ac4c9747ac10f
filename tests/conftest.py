import pytest

from sandproof import system


@pytest.fixture(scope="session", autouse=True)
def delegated_cgroup():
    """Under cgroup v2, hand the test session's scope on to the commands that it starts."""
    with system.delegation():
        yield


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test works in an empty folder, so `reports/latest` is its own."""
    monkeypatch.chdir(tmp_path)
