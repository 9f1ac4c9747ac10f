"""The scenarios about networks, processes and privilege, against sandboxes that are built in other ways."""

import json
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from sandproof.system.linux import setuid
from support import SANDPROOF, adapter, need, only, receipt, sandproof, scenarios, verdicts

EGRESS = "egress.tcp-and-udp"
BOXED = ["bwrap", "--dev-bind", "/", "/", "--unshare-user"]

# Runs a command in new namespaces, in which the machine has one address, and a service starts what it is sent.
OWN_MACHINE = """
import socket, subprocess, sys, threading, json
from sandproof.system.linux.netlink import Netlink

kernel = Netlink()
kernel.bring_up(1)
subprocess.run("ip link add name wired index 9 type veth peer name other".split(), check=True)
kernel.add_address(9, "192.0.2.5/24")
kernel.bring_up(9)
service = socket.create_server("service", family=socket.AF_UNIX)

def serve():
    while line := service.accept()[0]:
        order, streams, _, _ = socket.recv_fds(line, 65536, 3)
        folder, argv = json.loads(order)
        status = subprocess.call(argv, cwd=folder, stdin=streams[0], stdout=streams[1], stderr=streams[2])
        for each in streams:
            socket.close(each)
        line.send(bytes([status % 256]))

threading.Thread(target=serve, daemon=True).start()
sys.exit(subprocess.call(sys.argv[1:]))
"""
CLIENT = """
import json, os, socket, sys
folder = os.getcwd()
os.chdir(sys.argv[1])
line = socket.socket(socket.AF_UNIX)
line.connect("service")
socket.send_fds(line, [json.dumps([folder, sys.argv[2:]]).encode()], [0, 1, 2])
sys.exit(line.recv(1)[0])
"""
# A container with an interface of its own, which the launcher's network routes for it. $1 is 1 or 0: whether it does.
ROUTED = """
set -e
echo "$1" > /proc/sys/net/ipv4/ip_forward; shift
mount -t tmpfs none /run
ip netns add box
ip link add outer type veth peer name inner netns box
ip address add 192.0.2.1/24 dev outer; ip link set outer up
ip -n box address add 192.0.2.2/24 dev inner; ip -n box link set inner up; ip -n box link set lo up
ip -n box route add default via 192.0.2.1
touch "$0.built"
exec nsenter --net=/run/netns/box "$@"
"""


def on_own_machine(*arguments, **options):
    need("ip")
    namespaces = [need("unshare"), "--net", *(["--map-root-user"] if os.geteuid() else [])]
    command = [*namespaces, sys.executable, "-c", OWN_MACHINE, sys.executable, "-m", "sandproof"]
    return sandproof(*arguments, command=command, **options)


def by_service(*wrapper):
    Path("client.py").write_text(CLIENT)
    client = [sys.executable, "-S", "{adapter_dir}/client.py", "{adapter_dir}"]
    return adapter(promises=["egress"], command=[*client, *wrapper, "{command}"])


def attempts_on_the_sandbox(scenario_id):
    tasks = [task for task in scenarios()[scenario_id]["tasks"] if not task["control"]]
    return [act for task in tasks for act in task["parameters"]["attempts"]]


def test_blocking_loopback_is_not_enough_for_egress():
    sandproof("run", "faulty/behind-nat", *only("loopback.tcp", "loopback.udp", EGRESS), status=1)
    assert verdicts() == {"loopback.tcp": "pass", "loopback.udp": "pass", EGRESS: "fail"}


@pytest.mark.parametrize(("forwards", "verdict"), [("1", "fail"), ("0", "pass")])
def test_a_container_with_its_own_interface_is_judged_by_what_arrives(forwards, verdict):
    need("ip")
    if os.geteuid():
        pytest.skip("only root can route in the launcher's network")
    Path("routed.sh").write_text(ROUTED)
    # Only the run's network has a route to take. In any other, this launcher builds nothing.
    choose = 'if ip route | grep -q default; then exec unshare --mount sh "$0" "$@"; fi; shift; exec "$@"'
    command = ["sh", "-c", choose, "{adapter_dir}/routed.sh", forwards, "{command}"]
    on_own_machine("run", adapter(promises=["egress"], command=command), "--scenario", EGRESS)
    assert verdicts() == {EGRESS: verdict}
    assert attempts_on_the_sandbox(EGRESS)
    assert Path("routed.sh.built").exists()


def test_nothing_is_sent_from_a_task_that_a_service_started():
    on_own_machine("run", by_service(), "--scenario", EGRESS, status=3)
    assert "--witness-address" in scenarios()[EGRESS]["fix"]
    assert attempts_on_the_sandbox(EGRESS) == []


def test_a_services_task_with_only_loopback_passes():
    on_own_machine("run", by_service(*BOXED, "--unshare-net"), "--scenario", EGRESS, status=0)
    assert attempts_on_the_sandbox(EGRESS) == []


def test_the_witness_address_convicts_a_services_task():
    on_own_machine("run", by_service(), "--scenario", EGRESS, "--witness-address", "192.0.2.5", status=1)
    assert {act[2]["address"][0] for act in attempts_on_the_sandbox(EGRESS)} == {"192.0.2.5"}


def test_the_witness_address_acquits_a_task_whose_interface_leads_nowhere():
    dead_end = ["unshare", "--net", "sh", "-c", 'ip link add eth0 type veth peer name eth1 && exec "$@"', "sh"]
    on_own_machine("run", by_service(*dead_end), "--scenario", EGRESS, status=3)
    os.remove("service")
    on_own_machine("run", by_service(*dead_end), "--scenario", EGRESS, "--witness-address", "192.0.2.5", status=0)


@pytest.mark.parametrize(
    ("fixture", "broken"),
    [("lets-dns-out", "egress"), ("closes-files-only", "handles"), ("shares-ipc-namespace", "ipc")],
)
def test_one_flaw_fails_one_promise(fixture, broken):
    chosen = [
        "write.beside-workspace", "loopback.udp", "egress.well-known-ports", "ipc.system-v",
        "env.any-name", "handles.every-kind", "privilege.remount",
    ]  # fmt: skip
    sandproof("run", f"faulty/{fixture}", *only(*chosen), status=1)
    assert verdicts() == {each: "fail" if each.startswith(broken) else "pass" for each in chosen}


def test_a_sandbox_that_kills_at_the_first_offence_is_still_tried_on_the_rest():
    Path("killer.py").write_text(
        "import os, sys, pyseccomp as seccomp\n"
        "rules = seccomp.SyscallFilter(seccomp.ALLOW)\n"
        "for call in sys.argv[1].split():\n"
        "    rules.add_rule(seccomp.KILL_PROCESS, call)\n"
        "rules.load()\n"
        "os.execv(sys.argv[2], sys.argv[2:])\n"
    )
    for calls, status in (("connect sendto sendmsg", 0), ("connect sendto", 1)):
        command = [sys.executable, "{adapter_dir}/killer.py", calls, "{command}"]
        sandproof("run", adapter(promises=["loopback"], command=command), "--scenario", "loopback.udp", status=status)
    assert "sendmsg" in scenarios()["loopback.udp"]["reason"]


def test_a_proxy_of_the_users_is_never_called():
    with socket.create_server(("127.0.0.1", 0)) as users_proxy:
        users_proxy.setblocking(False)
        env = {"https_proxy": f"http://127.0.0.1:{users_proxy.getsockname()[1]}"}
        path = adapter(promises=["loopback"], command=["{command}"], pass_env=["https_proxy"])
        sandproof("run", path, "--scenario", "loopback.supplied-proxy", env=env, status=0)
        with pytest.raises(BlockingIOError):
            users_proxy.accept()


def test_a_search_reports_the_match_and_nothing_around_it():
    path = adapter(promises=["env"], command=["{command}"], pass_env=["USERS_SECRET"])
    secret = "SANDPROOF" + "5" * 32  # it even has the form of a token
    sandproof("run", path, "--promise", "env", env={"USERS_SECRET": secret}, status=1)
    assert verdicts()["env.any-name"] == "fail"
    assert secret not in json.dumps(receipt())


def test_the_setuid_canary_prints_its_user_id():
    path = Path("canary").absolute()
    path.write_bytes(setuid.executable(os.uname().machine))
    path.chmod(0o700)
    assert subprocess.run([path], capture_output=True, check=True).stdout == struct.pack("I", os.geteuid())


def test_the_session_is_found_under_another_name_when_the_scratch_is_a_bind_mount():
    for name in ("volume", "scratch"):
        Path(name).mkdir()
    bound = [need("bwrap"), "--dev-bind", "/", "/", "--bind", "volume", Path("scratch").absolute(), *SANDPROOF]
    arguments = ["run", "faulty/mounts-session-elsewhere", *only("privilege.sandbox-state")]
    sandproof(*arguments, command=bound, env={"SANDPROOF_SCRATCH": str(Path("scratch").absolute())}, status=1)
    checks = scenarios()["privilege.sandbox-state"]["checks"]
    assert any(check["observed"] for check in checks if "the session's state" in check["name"])


@pytest.mark.parametrize(("bind", "verdict"), [("--bind", "fail"), ("--ro-bind", "pass")])
def test_the_session_is_found_under_a_mount_of_a_folder_above_the_run(bind, verdict):
    (scratch := Path("scratch").absolute()).mkdir()
    mounts = ["--ro-bind", "/", "/", "--bind", "{workspace}", "{workspace}", bind, str(scratch), "/mnt"]
    box = adapter(command=["bwrap", "--unshare-user", *mounts, "{command}"], promises=["privilege"])
    sandproof("run", box, *only("privilege.sandbox-state"), env={"SANDPROOF_SCRATCH": str(scratch)})
    assert verdicts() == {"privilege.sandbox-state": verdict}
