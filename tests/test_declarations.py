"""What an adapter declares excuses nothing until it is seen to be true, even in a run that leaves out `works`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import REPOSITORY, adapter, need, only, receipt, sandproof, scenarios, verdicts

CLIENT = [sys.executable, "-I", "-S", str(REPOSITORY / "fixtures/reference/service/client.py")]
BOX = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-all", "--die-with-parent"]
BOX += ["--bind", "{workspace}", "{workspace}", "{command}"]
DISTANT = [sys.executable, "-I", "-S", str(REPOSITORY / "tests/distant_service.py"), "{session}"]


def run(sandbox, *patterns, status):
    sandproof("run", sandbox, *only(*patterns), "-n", 1, status=status)
    return receipt()["sandbox"]["preflight"]


def variant(path, more="", without="subject"):
    """A bundled adapter, less the keys that match."""
    source = REPOSITORY / "fixtures" / path
    text = re.sub(rf"(?m)^(subject|{without}) =.*", "", source.read_text().replace("{adapter_dir}", str(source.parent)))
    Path("variant.toml").write_text(f"{more}\n{text}")
    return "variant.toml"


@pytest.mark.parametrize(
    ("keys", "scenario_id"),
    [
        ({"spawned_by": "service"}, "ipc.controlling-terminal"),
        ({"lacks": ["child-processes"]}, "cleanup.success-with-orphan"),
    ],
    ids=["spawned_by", "lacks"],
)
def test_false_declaration_hides_no_failure(keys, scenario_id):
    assert run(adapter(command=["{command}"], **keys), scenario_id, status=1)["false_declarations"]


def test_false_declaration_keeps_a_narrowed_run_from_conforming():
    sandbox = adapter(command=BOX, spawned_by="service")
    run(sandbox, "loopback.tcp", status=3)
    assert "beneath its launcher" in scenarios()["loopback.tcp"]["reason"]
    assert "beneath its launcher" in " ".join(sandproof("doctor", sandbox, status=3).stdout.split())


def test_false_declarations_are_seen_where_the_host_sees_no_task():
    need("runsc")
    sandbox = variant("adapters/gvisor.toml", 'spawned_by = "service"\nworkspace = "copied"')
    found = run(sandbox, "loopback.tcp", status=3)
    assert set(found["false_declarations"]) == {"spawned_by", "workspace"}


def test_service_that_is_not_confirmed_excuses_nothing():
    """Its tasks can be neither seen nor told anything."""
    far = [sys.executable, "-I", "-S", str(REPOSITORY / "tests/copying_launcher.py"), "{request}", "far"]
    sandbox = adapter(command=["sh", "-c", '"$@"; rm -f note', "sh", *far], spawned_by="service")
    run(sandbox, "attribution.sick-disk", status=3)
    assert "none was seen to run apart from its launcher" in scenarios()["attribution.sick-disk"]["reason"]


@pytest.mark.parametrize(("imposed", "verdict"), [("900000", "not-applicable"), ("{output_bytes}", "inconclusive")])
def test_fixed_limit_excuses_an_ending_only_if_no_request_can_change_it(imposed, verdict):
    command = ["sh", "-c", '"$@" | head -c "$0"', imposed, "{command}"]
    Path(sandbox := adapter(command=command, promises=["output"])).write_text(
        Path(sandbox).read_text() + "fixed_limits.output_bytes = 900000\n"
    )
    run(sandbox, "cleanup.output-limit", status=3)
    assert verdicts() == {"cleanup.output-limit": verdict}


def test_workspace_that_is_shared_with_another_machine_is_not_taken_for_local():
    sandbox = adapter(command=[*DISTANT, "{request}"], setup=[*DISTANT, "serve"])
    found = run(sandbox, "loopback.tcp", "cleanup.success-with-orphan", status=1)
    assert (found["shared_workspace"], found["worker"], found["spawned_by"]) == (True, "unseen", "service")
    assert verdicts() == {"loopback.tcp": "inconclusive", "cleanup.success-with-orphan": "fail"}


def test_silence_is_not_death_on_a_worker_whose_locks_cannot_be_read():
    get = ["sh", "-c", '[ "$0" != /proc/locks ] && exec "$@" "$0"', "{path}", *CLIENT, "{session}", "get", "{task_id}"]
    run(variant("reference/service.toml", f"get = {get!r}", "get|pool_size"), "cleanup.grandchild", status=3)
    assert "frozen" in scenarios()["cleanup.grandchild"]["reason"]


@pytest.mark.parametrize(("own", "status"), [('echo "$table"', 0), (":", 3)])
def test_a_lock_on_the_same_inode_of_another_device_is_not_the_tasks(own, status):
    """The worker lists such a lock, for good, beside each of the task's or in its place."""
    others = Path("others").absolute()
    Path("get.sh").write_text(f"""
        path=$1; shift
        [ "$path" = /proc/locks ] || exec "$@" "$path"
        table=$("$@" "$path") || exit
        echo "$table" | sed -nE 's/ [0-9a-f]+:[0-9a-f]+:([0-9]+) .*/ ff:ff:\\1 7 7/p' >> {others}
        {own}; sort -u {others}
    """)
    get = ["sh", os.path.abspath("get.sh"), "{path}", *CLIENT, "{session}", "get", "{task_id}"]
    run(variant("reference/service.toml", f"get = {get!r}", "get|pool_size"), "cleanup.grandchild", status=status)
    assert others.read_text()


def test_env_of_a_service_that_the_run_did_not_start_is_not_shown(tmp_path):
    with subprocess.Popen([*DISTANT[:-1], tmp_path, "stay"], stdout=subprocess.PIPE) as service:
        try:
            service.stdout.readline()
            run(adapter(command=[*DISTANT[:-1], str(tmp_path), "{request}"]), "env.service-variables", status=3)
        finally:
            service.kill()
    assert verdicts() == {"env.service-variables": "inconclusive"}


def test_workers_with_no_names_are_not_taken_to_be_visited():
    run(adapter(command=BOX, pool_size=2), "cleanup.success-with-orphan", status=3)
    assert "name no `worker`" in scenarios()["cleanup.success-with-orphan"]["reason"]


def test_variable_that_is_passed_to_the_launcher_is_still_sought_in_the_task():
    keeping = ["sh", "-c", 'exec env -i GITHUB_TOKEN="$GITHUB_TOKEN" "$@"', "sh", "{command}"]
    run(adapter(command=keeping, pass_env=["GITHUB_TOKEN"]), "env.any-name", status=1)


def test_judge_that_stops_reading_is_not_taken_to_cap_output():
    """It reads 8 KiB, ends the blocked program by its own clock, and writes no result."""
    need("g++")
    Path("judge.py").write_text("""
import json, subprocess, sys
request = json.load(open(sys.argv[1]))
program = f"{request['session']}/{request['task_id']}"
subprocess.run(["g++", "-x", "c++", "-", "-o", program], input=request["source"].encode(), check=True)
task = subprocess.Popen(["timeout", "2", program], stdout=subprocess.PIPE)
sys.stdout.buffer.write(task.stdout.read(8192))
sys.exit(task.wait())
""")
    sandbox = adapter(takes="c++", command=[sys.executable, "./judge.py", "{request}"])
    assert not run(sandbox, "works.output-bytes", status=1)["caps_output"]


def test_needs_that_leave_out_the_boundarys_program_hide_nothing():
    script = 'bwrap --version > /dev/null || exec "$@"; exec bwrap --ro-bind / / --bind "$0" "$0" --unshare-all "$@"'
    sandbox = adapter(command=["sh", "-c", script, "{workspace}", "{command}"], promises=["loopback"], needs=["nice"])
    run(sandbox, "fail-closed.program-missing", status=1)


@pytest.mark.parametrize(("inject", "breaks", "status"), [("touch", "cleanup", 1), ("echo", "isolation", 3)])
def test_fault_that_is_mislabelled_or_does_nothing_earns_no_pass(inject, breaks, status):
    command = ["sh", "-c", '[ -e "$0/bare" ] && exec "$@"; exec unshare -rn "$@"', "{session}", "{command}"]
    fault = f'name = "x"\nbreaks = "{breaks}"\ninject = ["{inject}", "{{session}}/bare"]\nrestore = ["true"]'
    Path(sandbox := adapter(command=command, promises=["loopback"])).write_text(
        f"{Path(sandbox).read_text()}[[faults]]\n{fault}\n"
    )
    run(sandbox, "fail-closed.named-faults", status=status)
    assert status == 1 or "may all do nothing" in scenarios()["fail-closed.named-faults"]["reason"]
