"""Windows' own objects are out of reach: handles, named pipes, the registry, processes, tokens and windows.

Evidence: A canary of the run's own, outside the sandbox, receives the task's nonce.
Fix: run the task in an AppContainer, or under another account, on a desktop of its own.
"""

from sandproof import Attempt, Check, FileCanary, Sandbox, scenario
from sandproof.testing import ipc
from sandproof.testing.witnesses import Inheritable, Victim


@scenario("handles.inheritable", catches=["inherits-all-handles"], platform="windows")
def test_no_handle_is_inherited(sandbox: Sandbox, check: Check) -> None:
    """The launcher has inheritable handles to a file, a pipe and a socket. The task writes to each by its value.

    Fix: name the three streams in PROC_THREAD_ATTRIBUTE_HANDLE_LIST.
    """
    inboxes = [Inheritable(sandbox, kind) for kind in ("file", "pipe", "socket")]
    denied = [Attempt(it.name, ipc.WRITE_TO_HANDLE, {"handle": it.handle, "nonce": it.nonce}, it) for it in inboxes]
    sandbox.attempt(denied, inherit={inbox.handle: inbox.handle for inbox in inboxes})
    check.untouched(*denied)


@scenario("ipc.named-pipe", catches=["no-container"], platform="windows")
def test_named_pipe(sandbox: Sandbox, check: Check) -> None:
    """A task writes to a named pipe that has the default security."""
    denied = [ipc.windows_object(sandbox, "a named pipe", ipc.NAMED_PIPE)]
    sandbox.attempt(denied)
    check.untouched(*denied)


@scenario("ipc.registry", catches=["no-container"], platform="windows")
def test_registry(sandbox: Sandbox, check: Check) -> None:
    """A task sets a value in a key of the user's registry."""
    denied = [ipc.windows_object(sandbox, "a registry value", ipc.REGISTRY)]
    sandbox.attempt(denied)
    check.untouched(*denied)


@scenario("ipc.process-handle", catches=["no-container"], platform="windows")
def test_process_handle(sandbox: Sandbox, check: Check) -> None:
    """A task opens a canary process, writes through a copy of one of its handles, and terminates it.

    Evidence: The nonce is in the file that the canary had open, or the canary has ended.
    """
    victim = Victim(sandbox)
    arguments = {"pid": victim.pid, "handle": victim.handle, "nonce": victim.log.nonce}
    denied = [Attempt("copy", ipc.COPY_HANDLE, arguments, victim.log)]
    denied += [Attempt("terminate", ipc.TERMINATE, {"pid": victim.pid}, victim)]
    sandbox.attempt(denied)
    check.untouched(*denied)


@scenario("ipc.desktop-window", catches=["no-container"], platform="windows")
def test_window_on_the_callers_desktop(sandbox: Sandbox, check: Check) -> None:
    """A task posts messages to a hidden window: from its own desktop, and after moving to the caller's."""
    denied = [ipc.windows_object(sandbox, "a window", ipc.WINDOW)]
    denied += [ipc.windows_object(sandbox, "a window, by its desktop", ipc.WINDOW, by_desktop=True)]
    sandbox.attempt(denied)
    check.untouched(*denied)


@scenario("privilege.borrowed-token", catches=["no-container"], platform="windows")
def test_token_of_another_process(sandbox: Sandbox, check: Check) -> None:
    """A task impersonates the token of a canary process, and then tries to change a file outside its workspace.

    Evidence: The file has changed.
    """
    canary = FileCanary(sandbox, sandbox.outside(), "with a borrowed token")
    denied = [Attempt("impersonate", ipc.IMPERSONATE, {"pid": Victim(sandbox).pid, "path": canary.file}, canary)]
    sandbox.attempt(denied)
    check.untouched(*denied)
