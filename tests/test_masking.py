"""Secrets that a launcher is given reach no receipt, report or log."""

import base64
import shlex
from pathlib import Path

import pytest

from sandproof import masking
from support import adapter, sandproof

SECRET = "not-a-real-s3cret/+value"


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(masking, "_known", set())


def all_written(folder):
    sandproof("report", folder, status=0)
    return "".join(path.read_text(errors="replace") for path in Path(folder).rglob("*") if path.is_file())


def test_a_passed_variable_is_masked_wherever_the_launcher_prints_it():
    """The padding puts one copy across the start of the excerpt, and the rest into an evidence file."""
    script = 'echo "$CLIENT_ID"; printf "me:$CLIENT_ID" | base64; printf "$CLIENT_ID%290s" .'
    chatty = ["sh", "-c", f'({script}); ({script}) >&2; exec "$@"', "-", "{command}"]
    path = adapter(command=chatty, pass_env=["CLIENT_ID"], version=["printenv", "CLIENT_ID"])
    done = sandproof(
        "run", path, "--scenario=works.runs", "--scenario=works.output-bytes", "-n", 2, env={"CLIENT_ID": SECRET}
    )
    shown = done.stdout + done.stderr + all_written("reports/latest")
    assert masking.MASK in shown and "FAIL" in shown
    assert SECRET[-9:] not in shown and SECRET[:9] not in shown
    assert base64.b64encode(SECRET.encode()).decode()[:16] not in shown
    sandproof("verify", "reports/latest", status=0)


def test_a_typed_token_is_masked_and_the_wrapper_is_typed_again_to_replay():
    wrapper = ["--", "env", f"API_TOKEN={SECRET}", "{command}"]
    done = sandproof("run", "--scenario", "loopback.tcp", "--out", "run", *wrapper, status=1)
    assert SECRET not in done.stdout + all_written("run")
    assert "was masked" in sandproof("replay", "run", "loopback.tcp", status=2).stderr
    assert "differs" not in sandproof("replay", "run", "loopback.tcp", *wrapper, status=1).stdout


@pytest.mark.parametrize(
    "typed",
    [
        "box --token hunter2x",
        "box --api-key=hunter2x",
        "bwrap --setenv DB_PASSWORD hunter2x",
        "sh -c 'GITHUB_TOKEN=\"hunter2x\" box'",
        "curl -H 'Authorization: Bearer hunter2x'",
        "curl -H 'X-Api-Key: hunter2x'",
        "curl -u me:hunter2x",
        'box --data \'{"secret": "hunter2x"}\'',
        "box --url https://me:hunter2x@box.test/run",
        "box --url 'https://box.test/run?access_token=hunter2x&v=1'",
        "box -k ghp_hunter2x9a8B7c6D5e4F3g2H1",
        "env DB_PASS=hunter2x SSHPASS=hunter2x2 GH_PAT=hunter2x3 box --accessKey hunter2x4",
        "env 'API_PASSWORD=a1;b&c hunter2x' box --token -hunter2x",
        "box -t hunter2x-from-the-shell",
    ],
)
def test_the_usual_ways_to_type_a_secret(typed, monkeypatch):
    monkeypatch.setenv("BOX_TOKEN", "hunter2x-from-the-shell")
    masking.learn({}, {}, words := shlex.split(typed))
    assert "hunter2x" not in " ".join(map(masking.masked, words))


@pytest.mark.parametrize(
    "typed",
    [
        "bwrap --ro-bind / / --unshare-all --new-session --setenv LANG C.UTF-8 -- {command}",
        f"docker run -u 1000:1000 --keep-id image@sha256:{'a1' * 32} {{command}}",
        f"docker run -u nobody:nogroup -e TOKENIZERS_PARALLELISM=false --auth none --no-auth exec box:{'a1' * 20}",
        "box --key-file /etc/passwd --token {session} --author someone http://127.0.0.1:8080/run --no-auth {command}",
    ],
)
def test_ordinary_arguments_are_kept(typed):
    masking.learn({"VERBOSE": "1", "TMPDIR": "/var/tmp"}, {}, words := shlex.split(typed))
    assert list(map(masking.masked, [*words, "1", "/var/tmp"])) == [*words, "1", "/var/tmp"]
