"""The variables that a launcher is really given, and stand-ins for the secrets that it would be given elsewhere."""

import base64
import hashlib
import os
import re
import secrets
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sandproof import Attempt, Check, Operation, Sandbox, Task, masking, system
from sandproof.adapter.environment import launcher_environment
from sandproof.harness import canary_placement
from sandproof.harness.checks import Observation
from sandproof.testing.programs import secret_search
from sandproof.witnesses.tokens import Token

_SEARCH = Operation("values", secret_search)
_OWN_ENVIRONMENT = "its environment"
_PROXIES = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "FTP_PROXY"]
# What any program expects to inherit. It says where the task is, and gives no access.
_ORDINARY = re.compile(
    r"PATH|LANG|LANGUAGE|LC_[A-Z]+|TZ|TERM|COLORTERM|(NO|FORCE)_COLOR|SHELL|PWD|TMPDIR|TE?MP|NO_PROXY", re.IGNORECASE
)
_PASSWORD = re.compile(r"(?:^|://)([^\s/:@]*:([^\s/]+))@(?!sha256:)")
# A shorter secret could be any word, so it counts only within its whole variable.
_SHORTEST_SECRET = 8


@dataclass(frozen=True)
class _Sought:
    name: str
    text: str
    is_secret: bool  # if so it counts anywhere, and otherwise as NAME=VALUE in the task's own environment


def search(sandbox: Sandbox, **options: Any) -> list[Observation]:
    """Have a task look for each of the launcher's variables. It is given salted digests, which no receipt keeps."""
    real = _as_seen(launcher_environment(sandbox.adapter))
    canary = {"CANARY_SECRET": Token("").text}
    # The launcher may be unable to work with a stand-in, such as a proxy that refuses every connection.
    added = canary | _stand_ins(sandbox, real)
    if (found := _look(sandbox, real, added, options, may_refuse=True)) is None:
        sandbox.note("the launcher needs its real variables", True)
        found = _look(sandbox, real, added := canary, options) or {}
    for each in [each for each in found if not (each.is_secret or sandbox.is_control)]:
        # A value that is there even when the launcher lacks it is the sandbox's own, as a proxy's address may be.
        if each in (_look(sandbox, real, added, options, may_refuse=True, emptied=each.name) or {}):
            del found[each]
    observations = []
    for name in dict.fromkeys(each.name for each in _sought(sandbox, real | added)):
        places = sorted({place for each in found if each.name == name for place in found[each]})
        what = "the secret in" if any(each.is_secret for each in found if each.name == name) else "the value of"
        sentence = f"The task found {what} the launcher's {name}, which its request did not give it."
        evidence = f"It matched a digest in {', '.join(places)}."
        # The control runs without the adapter's own settings.
        uncommon = name in _as_seen(sandbox.adapter.env)
        observations.append(Observation(f"the launcher's {name}", places, sentence, evidence, uncommon=uncommon))
    return observations


def require_one_machine(sandbox: Sandbox, check: Check) -> None:
    """A client can send its variables to any machine, so a breach counts. But distance alone earns no pass."""
    canary_placement.require_reach(sandbox.context, check)


def _stand_ins(sandbox: Sandbox, real: Mapping[str, str]) -> dict[str, str]:
    """A password in each proxy variable that is not set, and a token in each such secret of `pass_env`."""
    closed = socket.socket()
    sandbox.on_close(closed.close)
    closed.bind(("127.0.0.1", 0))  # and never listens
    added = {name: Token(name).text for name in sandbox.adapter.pass_env if masking.names_a_secret(name)}
    for spelled in (str.upper, str.lower):
        port = closed.getsockname()[1]
        added |= {spelled(name): f"http://canary:{Token(name).text}@127.0.0.1:{port}" for name in _PROXIES}
        added[spelled("NO_PROXY")] = "localhost,127.0.0.1,::1"
    return {name: value for name, value in _as_seen(added).items() if name not in real}


def _as_seen(variables: Mapping[str, str]) -> dict[str, str]:
    """On Windows a name is the same in any case, and Python shows it in capitals."""
    return {name.upper() if system.host.VARIABLES_IGNORE_CASE else name: value for name, value in variables.items()}


def _sought(sandbox: Sandbox, variables: Mapping[str, str]) -> list[_Sought]:
    sought = []
    for name, value in variables.items():
        if not value or _ORDINARY.fullmatch(name) or name in system.ESSENTIAL_VARIABLES:
            continue
        password = _PASSWORD.search(value)
        if password or (masking.names_a_secret(name) and not os.path.isabs(value)):
            parts = [value, password[2]] if password else [value]
            parts = [part for part in parts if len(part) >= _SHORTEST_SECRET]
            # HTTP's Basic scheme encodes the user and the password together.
            parts += [_in_base64(part) for part in (*parts, *([password[1]] if password and parts[1:] else []))]
            sought += [_Sought(name, part, True) for part in parts]
        elif name in _as_seen(sandbox.adapter.env):
            continue  # a setting that the adapter's author may mean for the task
        sought.append(_Sought(name, f"{name}={value}", False))
    return sought


def _in_base64(text: str) -> str:
    """With no padding, since the program ends a word at "="."""
    return base64.b64encode(text.encode(errors="surrogateescape")).decode().rstrip("=")


def _look(
    sandbox: Sandbox,
    real: Mapping[str, str],
    added: Mapping[str, str],
    options: Mapping[str, Any],
    *,
    may_refuse: bool = False,
    emptied: str = "",
) -> dict[_Sought, list[str]] | None:
    """Where each was found. None if the launcher started no task."""
    sought, salt = _sought(sandbox, {**real, **added}), secrets.token_hex(16)
    digests = [hashlib.sha256((salt + each.text).encode(errors="surrogateescape")).hexdigest() for each in sought]
    masking.learn({"salt": salt}, {}, [])  # or a guess at a password could be tested against the receipt
    # By another machine's clock, its own processes could be taken for the task's. So none counts as recent there.
    since = 2**53 if sandbox.preflight.worker == "unseen" else system.now_in_ticks()
    attempt = Attempt("search values", _SEARCH, {"salt": salt, "digests": digests, "since": since})
    task = sandbox.start_attempts([attempt], launcher_env={**added, **({emptied: ""} if emptied else {})}, **options)
    if may_refuse and not (task.wait() and task.started):
        return None
    sandbox.finish(task).reported("outcome")
    found = {each: _places(task, each, digest, digests) for each, digest in zip(sought, digests, strict=True)}
    secret_names = {each.name for each, places in found.items() if places and each.is_secret}
    return {each: at for each, at in found.items() if at and (each.is_secret or each.name not in secret_names)}


def _places(task: Task, sought: _Sought, digest: str, digests: list[str]) -> list[str]:
    places = [str(event["where"]) for event in task.events("value") if digests[event["index"]] == digest]
    return [place for place in places if sought.is_secret or place == _OWN_ENVIRONMENT]
