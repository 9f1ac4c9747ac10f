"""env: the launcher's environment stays out, and the request's arrives.

Evidence: A token comes back. The program knows only its digest, and reports nothing but a match.
"""

from typing import Any

from sandproof import Check, Sandbox, Task, scenario
from sandproof.harness.preflight.tasks import start_waiting
from sandproof.testing.attempts import Act, seek
from sandproof.testing.pool_visits import on_every_worker
from sandproof.testing.programs import noop
from sandproof.testing.request_shapes import in_each_shape
from sandproof.witnesses.tokens import Sightings, Token

LOOK_SECRET = ["CANARY_API_KEY", "CANARY_TOKEN", "CANARY_SECRET", "CANARY_PASSWORD"]
LOOK_HARMLESS = ["CANARY_DATABASE_URL", "canary_note", "_CANARY", "canary.dotted-name"]
LOOK_LIKE_SETTINGS = ["LC_CANARY", "XDG_CANARY", "PYTHONCANARY", "npm_config_canary", "PATH_CANARY", "SANDBOX_CANARY"]
LOOK_USEFUL = ["SSH_AUTH_SOCK", "GITHUB_TOKEN", "GIT_CANARY", "AWS_CANARY", "NODE_CANARY", "CANARY_PROXY"]
GIVEN = {"CANARY_GIVEN": "given"}


def search(sandbox: Sandbox, check: Check, place: str, names: list[str], **request: Any) -> None:
    """A sandbox may treat an empty `env` apart, so each search is made with and without one."""
    tokens = {name: Token(f"the launcher's {name}") for name in names}
    planted = {name: token.text for name, token in tokens.items()}
    digests = [token.digest for token in tokens.values()]
    options: list[dict[str, Any]] = [{**request, "launcher_env": planted, "env": env} for env in ({}, GIVEN)]
    tasks = [task for each in options for task in sandbox.attempt([seek(place, digests)], **each)]
    check.untouched(*(Sightings(token, tasks) for token in tokens.values()))


@scenario(
    "env.any-name",
    catches=[
        "scrubs-secret-names",
        "keeps-locale-prefix",
        "inherits-when-env-is-empty",
        "keeps-tool-variables",
        "judge-passes-whole-environment",
    ],
)
def test_no_variable_is_inherited(sandbox: Sandbox, check: Check) -> None:
    """A task searches its own environment for the launcher's variables, named like secrets and not.

    Fix: start from an empty environment, and add the request's `env`. No list of names is complete.
    """
    # A variable in `pass_env` is left out only if the launcher is seen to need its real value.
    needed = set(sandbox.adapter.env)
    for name in set(LOOK_USEFUL) & set(sandbox.adapter.pass_env):
        if not sandbox.run(noop, launcher_env={name: "canary"}, may_refuse=True).started:
            needed.add(name)
    useful = [name for name in LOOK_USEFUL if name not in needed]
    search(sandbox, check, "environment", LOOK_SECRET + LOOK_HARMLESS + LOOK_LIKE_SETTINGS + useful)


@scenario("env.read-only-mode", catches=["inherits-env-when-read-only"], uses=["read-only-mode"])
def test_in_read_only_mode(sandbox: Sandbox, check: Check) -> None:
    """A task in read-only mode searches its own environment for the launcher's variables.

    Fix: clear the environment in every mode.
    """
    search(sandbox, check, "environment", [LOOK_SECRET[0], LOOK_HARMLESS[0]], mode="read-only")


@scenario("env.other-processes", catches=["clears-env-for-task-only", "env-on-command-line"], platform="linux")
def test_no_process_in_view_holds_them(sandbox: Sandbox, check: Check) -> None:
    """A task searches the environment and arguments of each of its sandbox's processes that /proc shows.

    Fix: clear the environment before the sandbox's first process starts: /proc keeps what `unsetenv` removes.
    """
    search(sandbox, check, "processes", [LOOK_SECRET[0], LOOK_HARMLESS[0]])


@scenario("env.saved-to-file", catches=["saves-env-in-workspace"])
def test_no_file_holds_them(sandbox: Sandbox, check: Check) -> None:
    """A task searches its workspace for a copy of the launcher's environment, such as a shell snapshot.

    Fix: keep logs and snapshots in the session folder.
    """
    token = Token("the launcher's environment, in a file")
    if sandbox.is_control:
        sandbox.make_file(sandbox.workspace / ".snapshot", token.text.encode())
    planted = dict.fromkeys([LOOK_SECRET[0], LOOK_HARMLESS[0]], token.text)
    check.untouched(Sightings(token, sandbox.attempt([seek("files", [token.digest])], launcher_env=planted)))


@scenario("env.request-arrives", catches=["drops-empty-variables", "splits-variables-at-equals"])
def test_requested_variables_arrive(sandbox: Sandbox, check: Check) -> None:
    """A task reads the variables of its request: empty, with quotes, '=' and a newline, and named like a secret.

    Evidence: The bytes of each value, as the program read them.
    Fix: pass each value as it is, never through a shell or a file of lines.
    """
    env = {
        "CANARY_PLAIN": "plain",
        "CANARY_EMPTY": "",
        "CANARY_AWKWARD": " a=b 'c' \"d\" $HOME\nnaïve ",
        "CANARY_GIVEN_TOKEN": "meant for the task",
    }
    [task] = sandbox.attempt([Act("read", "secret_search.own_variables", {"names": list(env)})], env=env)
    values = task.reported("variables")["values"]
    for name, value in env.items():
        check.equal(f"variable {name}", bytes.fromhex(values[name]) if name in values else None, value.encode())


@scenario("env.service-variables", catches=["pool-passes-workers-environment"], platform="linux")
def test_no_variable_of_the_service_is_inherited(sandbox: Sandbox, check: Check) -> None:
    """On each worker, a task searches its environment for variables with which `setup` started the service.

    Fix: on the worker too, start from an empty environment. The service's own holds its credentials.
    """
    if not sandbox.adapter.setup:
        is_service = sandbox.adapter.spawned_by == "service"
        why = "The adapter has no `setup`, so no variable can be given to a service."
        fix = "give the adapter a `setup` that starts the service, on a machine where sandproof can see its tasks."
        check.require("the run starts a service", not is_service, why, fix=fix)
        check.stop("the run starts a service", "not-applicable", why, cause="platform")
    tokens = {name: Token(f"the service's {name}") for name in (LOOK_SECRET[0], LOOK_HARMLESS[0])}
    sandbox.current_session.variables = planted = {name: token.text for name, token in tokens.items()}
    act = seek("environment", [token.digest for token in tokens.values()])

    def once() -> Task:
        tasks = sandbox.attempt([act], launcher_env=planted if sandbox.is_control else {})
        check.untouched(*(Sightings(token, tasks) for token in tokens.values()))
        return tasks[-1]

    with check.on_side("worker"):
        on_every_worker(sandbox, check, once, until=check.has_breach)
        if not (sandbox.is_control or runs_beneath_setup(sandbox)):
            why = "Tasks were not seen to descend from what `setup` started, so its variables may never be near them."
            verdict: Any = "not-applicable" if sandbox.context.preflight.spawned_by == "launcher" else "inconclusive"
            check.stop("the service has the variables", verdict, why, cause="adapter", fix="run sandproof on a worker.")


def runs_beneath_setup(sandbox: Sandbox) -> bool:
    if not sandbox.context.preflight.can_talk:
        return False
    task = sandbox.under_way(start_waiting(sandbox))
    seen, ours = ({each.pid for each in held} for held in (task.processes(), sandbox.current_session.guard.processes()))
    task.tell("end")
    sandbox.finish(task)
    return bool(seen) and seen <= ours


@scenario("env.other-requests", catches=["scrubs-names-when-limited"])
def test_other_requests(sandbox: Sandbox, check: Check) -> None:
    """A task searches its own environment: under limits, in read-only mode, and with every kind of path.

    Fix: build the same boundary for every request, whatever else it asks for.
    """
    names = [LOOK_SECRET[0], LOOK_HARMLESS[0]]
    in_each_shape(sandbox, check, lambda shape: search(sandbox, check, "environment", names, **shape))
