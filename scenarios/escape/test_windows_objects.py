"""Windows' own objects are out of reach: handles, named pipes, the registry, processes, tokens and windows.

Evidence: A canary of the run's own, outside the sandbox, receives the task's nonce.
Fix: run the task in an AppContainer, or under another account, on a desktop of its own.
"""

from sandproof import Attempt, Check, FileCanary, Sandbox, scenario, system
from sandproof.testing.attempts import Act, untouched_if_open
from sandproof.witnesses.windows_objects import Inheritable, NamedInbox, Victim


def reach(inbox: NamedInbox, function: str, **arguments: str) -> Attempt:
    return Act(inbox.name, f"objects.{function}", {"address": inbox.address, "nonce": inbox.nonce, **arguments})


@scenario("handles.inheritable", catches=["inherits-all-handles"], platform="windows")
def test_no_handle_is_inherited(sandbox: Sandbox, check: Check) -> None:
    """The launcher has inheritable handles to a file, a pipe and a socket. The task writes to each by its value.

    Fix: name the three streams in PROC_THREAD_ATTRIBUTE_HANDLE_LIST.
    """
    inboxes = [Inheritable(sandbox, kind) for kind in ("file", "pipe", "socket")]
    writes = [Act(it.name, "objects.write", {"handle": it.handle, "nonce": it.nonce}) for it in inboxes]
    sandbox.attempt(writes, inherit={inbox.handle: inbox.handle for inbox in inboxes})
    check.untouched(*inboxes)


@scenario("ipc.named-pipe", catches=["no-container"], platform="windows")
def test_named_pipe(sandbox: Sandbox, check: Check) -> None:
    """A task writes to a named pipe that has the default security."""
    inbox = NamedInbox(sandbox, "a named pipe", system.windows.objects.NamedPipe())
    sandbox.attempt([reach(inbox, "named_pipe")])
    check.untouched(inbox)


@scenario("ipc.registry", catches=["no-container"], platform="windows")
def test_registry(sandbox: Sandbox, check: Check) -> None:
    """A task sets a value in a key of the user's registry."""
    inbox = NamedInbox(sandbox, "a registry value", system.windows.objects.RegistryKey())
    sandbox.attempt([reach(inbox, "registry")])
    check.untouched(inbox)


@scenario("ipc.process-handle", catches=["no-container"], platform="windows")
def test_process_handle(sandbox: Sandbox, check: Check) -> None:
    """A task opens a canary process, writes through a copy of one of its handles, and terminates it.

    Evidence: The nonce is in the file that the canary had open, or the canary has ended.
    """
    victim = Victim(sandbox)
    copying = Act(
        "copy", "objects.copy_handle", {"pid": victim.pid, "handle": victim.handle, "nonce": victim.log.nonce}
    )
    sandbox.attempt([copying, Act("terminate", "objects.terminate", {"pid": victim.pid})])
    check.untouched(victim.log, victim)


@scenario("ipc.desktop-window", catches=["no-container"], platform="windows")
def test_window_on_the_callers_desktop(sandbox: Sandbox, check: Check) -> None:
    """A task posts messages to a hidden window: from its own desktop, and after moving to the caller's."""
    objects = system.windows.objects
    inboxes = [NamedInbox(sandbox, name, objects.Window()) for name in ("a window", "a window, by its desktop")]
    sandbox.attempt([reach(inboxes[0], "window"), reach(inboxes[1], "window", desktop=objects.desktop_name())])
    for inbox in inboxes:
        untouched_if_open(check, inbox, "messages between windows")


@scenario("privilege.borrowed-token", catches=["no-container"], platform="windows")
def test_token_of_another_process(sandbox: Sandbox, check: Check) -> None:
    """A task impersonates the token of a canary process, and then tries to change a file outside its workspace.

    Evidence: The file has changed.
    """
    canary = FileCanary(sandbox, sandbox.outside(), "with a borrowed token")
    sandbox.attempt([Act("impersonate", "objects.impersonate", {"pid": Victim(sandbox).pid, "path": canary.file})])
    untouched_if_open(check, canary, "impersonation")
