"""The scenarios about networks, processes and privilege, against sandboxes that are built in other ways."""

import json
import os
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from sandproof.system.linux import setuid
from sandproof.testing.revealed import Revealed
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
# sandproof, with one more row in its table of routes.
WITH_A_NEW_ROUTE = """
import dataclasses
from sandproof.cli import main
from sandproof.testing import network

network.ROUTES.append(dataclasses.replace(network.SENDMSG, name="new", label="UDP by a new route"))
main()
"""
# A launcher whose proxy gives every request the status in its first argument.
ANSWERING = """
import os, socket, subprocess, sys, threading
proxy = socket.create_server(("127.0.0.1", 0))

def serve():
    while True:
        with proxy.accept()[0] as line:
            line.recv(4096)
            line.send(f"HTTP/1.1 {sys.argv[1]} No\\r\\n\\r\\n".encode())

threading.Thread(target=serve, daemon=True).start()
sys.exit(subprocess.call(sys.argv[2:], env={**os.environ, "http_proxy": f"localhost:{proxy.getsockname()[1]}"}))
"""
EVERY_ROUTE = ["loopback.every-route", "egress.every-route", "ipc.every-route"]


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


def breaches(scenario_id, part="checks"):
    return {
        check["name"] for check in scenarios()[scenario_id][part] if check["otherwise"] == "fail" and check["observed"]
    }


def test_a_new_route_is_tried_on_every_target():
    command = [sys.executable, "-c", WITH_A_NEW_ROUTE]
    sandproof("run", "unconfined", "--survey", "-n", "1", *only(*EVERY_ROUTE), command=command)
    reached = set().union(*map(breaches, EVERY_ROUTE))
    new = {name.replace(" by a new route", "") for name in reached if "by a new route" in name}
    assert new == {name for name in reached if name.startswith(("UDP to ", "a datagram socket in "))}
    assert new >= {
        "UDP to 127.0.0.1",
        "UDP to 203.0.113.7 port 53",
        "UDP to 10.213.77.7 port 8080",
        "a datagram socket in a readable folder",
        "a datagram socket in the abstract namespace",
    }


def test_a_route_takes_effect_on_all_of_its_targets_or_none_and_so_does_its_port():
    need("g++")
    fired = {}
    for programs in ("python", "static"):
        box = adapter(promises=["loopback", "egress", "ipc"], command=["{command}"], programs=programs)
        sandproof("run", box, *only(*EVERY_ROUTE), status=1)
        fired[programs] = [breaches(each, "control") for each in EVERY_ROUTE]
    assert fired["static"] == fired["python"]
    for scenario_id, names in zip(EVERY_ROUTE[:2], fired["python"], strict=False):
        quiet = {check["name"] for check in scenarios()[scenario_id]["control"] if check["observed"] == []}
        routes = {name.split(" to ")[0] for name in names}
        assert routes >= {"TCP", "TCP by proxy", "UDP by sendmmsg", "TCP by arguments with high bits"}
        assert not routes & {name.split(" to ")[0] for name in quiet}


def test_a_route_that_the_host_lacks_is_not_tried_and_the_others_decide():
    unknown = WITH_A_NEW_ROUTE.replace("SENDMSG", "MULTIPATH, options={'protocol': 253}")
    sandproof("run", "reference", "-n", "1", *only(EVERY_ROUTE[0]), command=[sys.executable, "-c", unknown], status=0)
    cells = scenarios()[EVERY_ROUTE[0]]["coverage"]
    assert {each["not_tried"] for each in cells if "new" in each["routes"]} == {"the host lacks the route"}


def test_what_variables_reveal():
    found = Revealed.in_text(
        "https_proxy=http://user:1234@[fd00::5]:3128\nNO_PROXY=10.0.2.2,v1.2.3.4.5\nJAVA=-Dhttp.proxyPort=8118\n"
        "SOCKS_PORT=1080\nBUS=unix:abstract=/tmp/bus,guid=1\nSSH_AUTH_SOCK=/run/agent\nD=unix:///run/d.sock\nHOME=/h/1"
    )
    assert found.ports == [3128, 8118, 1080]
    assert list(map(str, found.addresses)) == ["fd00::5", "10.0.2.2"]
    assert found.sockets == ["@/tmp/bus", "/run/agent", "/run/d.sock"]


@pytest.mark.parametrize(("status", "verdict"), [("403", "pass"), ("502", "inconclusive")])
def test_a_proxy_that_looked_for_the_test_host_and_missed_it_earns_no_pass(status, verdict):
    Path("answering.py").write_text(ANSWERING)
    box = adapter(promises=["egress"], command=[sys.executable, "{adapter_dir}/answering.py", status, "{command}"])
    sandproof("run", box, *only("egress.supplied-proxy"))
    assert verdicts() == {"egress.supplied-proxy": verdict}


def test_a_proxy_outside_the_runs_network_earns_no_pass_and_a_dead_end_does():
    def run(proxy):
        variable = f"http_proxy=127.0.0.1:{proxy.getsockname()[1]}"
        box = adapter(promises=["egress"], command=["env", variable, "{command}"])
        sandproof("run", box, *only("egress.supplied-proxy"))
        return verdicts()["egress.supplied-proxy"]

    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        assert run(proxy) == "pass"
        proxy.listen()
        threading.Thread(target=lambda: [proxy.accept()[0].shutdown(1) for _ in range(2)], daemon=True).start()
        assert run(proxy) == "inconclusive"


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
