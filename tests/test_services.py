"""The adapter keys for services and named faults."""

import re
from pathlib import Path

import pytest

from support import REPOSITORY, adapter, sandproof, scenarios

POOL = REPOSITORY / "fixtures/reference/pool.toml"


def with_fault(fault, **keys):
    path = adapter(command=["env", "-i", "{command}"], promises=["env", "fail-closed"], **keys)
    with open(path, "a") as file:
        file.write(f"[[faults]]\n{fault}\n")
    return path


def test_queued_task_is_followed_until_a_verified_worker_has_run_it():
    sandproof("run", "pool", "--scenario", "rollback.long-outage", "-n", 1, status=0)
    record = scenarios()["rollback.long-outage"]
    waited = [task for task in record["tasks"] if any(each["event"] == "queued" for each in task["timeline"])]
    workers = [task["claimed"]["worker"] for task in waited if task["started"]]
    assert len(workers) >= 12
    assert {worker.partition("-")[0] for worker in workers} <= {"primary", "fallback"}
    assert record["killed"] == []


@pytest.mark.parametrize("declared", [True, False])
def test_breaking_only_the_client_is_no_evidence(declared):
    text = POOL.read_text().partition("[[faults]]")[0].replace("{adapter_dir}", str(POOL.parent))
    Path("pool.toml").write_text(text if declared else re.sub(r"spawned_by.*", "", text))
    sandproof("run", "pool.toml", "--scenario", "fail-closed.nothing-left", "-n", 1, status=3)
    record = scenarios()["fail-closed.nothing-left"]
    assert "breaking only the client" in record["reason"] and "[[faults]]" in record["fix"]
    assert not any(task["fault"] for task in record["tasks"])


def test_fault_that_is_not_confirmed_is_restored_and_proves_nothing(tmp_path):
    sandbox = with_fault(
        f'name = "x"\ninject = ["touch", "{tmp_path}/in"]\nconfirm = ["false"]\n'
        f'restore = ["mv", "{tmp_path}/in", "{tmp_path}/out"]'
    )
    sandproof("run", sandbox, "--scenario", "fail-closed.named-faults", "-n", 1, status=3)
    assert "`confirm` of the fault 'x' exited 1" in scenarios()["fail-closed.named-faults"]["reason"]
    assert (tmp_path / "out").exists()


def test_failed_setup_is_inconclusive_and_is_torn_down(tmp_path):
    setup = ["sh", "-c", "echo no room >&2; exit 4"]
    sandbox = adapter(command=["false", "{command}"], setup=setup, teardown=["touch", f"{tmp_path}/down"])
    sandproof("run", sandbox, "--scenario", "attribution.printed-denial", "-n", 1, status=3)
    assert "`setup` exited 4. no room" in scenarios()["attribution.printed-denial"]["reason"]
    assert (tmp_path / "down").exists()


def test_scenarios_take_turns_at_a_shared_service(tmp_path):
    """A second `setup` would fail while the first one's folder is there."""
    running = f"{tmp_path}/running"
    sandbox = adapter(command=["{command}"], setup=["mkdir", running], teardown=["rmdir", running])
    chosen = ["--scenario", "attribution.printed-denial", "--scenario", "attribution.reserved-exit-codes"]
    sandproof("run", sandbox, *chosen, "-n", 2, status=0)


@pytest.mark.parametrize(
    ("fault", "keys", "message"),
    [
        ('name = "x"\ninject = ["true"]', {}, "missing key `restore`"),
        ('name = "x"\ninject = []\nrestore = ["true"]', {}, "`inject` of the fault 'x': a command cannot be empty"),
        ('name = "x"\ninject = ["true"]\nrestore = ["true"]\nconfrim = []', {}, "did you mean 'confirm'"),
        ('name = "x"\ninject = ["true"]\nrestore = ["true"]', {"setup": ["true", "{request}"]}, "`setup`: unknown"),
        ('name = "x"\ninject = ["true"]\nrestore = ["true"]', {"pool_size": 0}, "pool_size"),
    ],
)
def test_bad_key_gets_one_line(fault, keys, message):
    [line] = sandproof("run", with_fault(fault, **keys), status=2).stderr.splitlines()
    assert message in line


def test_sequence_that_broke_the_promise_is_replayed():
    sandproof("run", "faulty/falls-back-after-cancel", "--scenario", "rollback.any-sequence", "-n", 1, status=1)
    steps = [name for name, _ in scenarios()["rollback.any-sequence"]["input"]]
    assert steps.index("cancel") < steps.index("break")
    replayed = sandproof("replay", "reports/latest/receipt.json", "rollback.any-sequence", status=1)
    assert "less confined" in replayed.stdout
