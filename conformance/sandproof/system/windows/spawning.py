"""Create a process that is in its Jobs from its first instant, and inherits only the handles named."""

import _winapi
import contextlib
import ctypes
import errno
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from ctypes.wintypes import HANDLE
from pathlib import Path

from sandproof.system.windows import api, host
from sandproof.system.windows.processes import ProcessHandle

# A group of its own keeps the user's Ctrl-C from doing a sandbox's clean-up.
_FLAGS = (
    api.CREATE_SUSPENDED
    | _winapi.CREATE_NEW_PROCESS_GROUP
    | api.CREATE_UNICODE_ENVIRONMENT
    | api.EXTENDED_STARTUPINFO_PRESENT
)
_ATTRIBUTE_LIST_BYTES = 1024


def create_suspended(
    argv: Sequence[str], environment: Mapping[str, str], folder: Path, handles: Sequence[int], jobs: Sequence[int]
) -> tuple[ProcessHandle, api.Handle]:
    """The process and its thread. `handles` starts with the three streams, and `jobs` with the outermost."""
    argv, environment = _past_redirector(argv, environment)
    search = environment.get("PATH", "")
    if not (program := argv[0] if os.path.isfile(argv[0]) else shutil.which(argv[0], path=search)):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    startup = api.STARTUPINFOEXW(cb=ctypes.sizeof(api.STARTUPINFOEXW), dwFlags=_winapi.STARTF_USESTDHANDLES)
    startup.hStdInput, startup.hStdOutput, startup.hStdError = handles[:3]
    line = ctypes.create_unicode_buffer(subprocess.list2cmdline([program, *argv[1:]]))
    created = api.PROCESS_INFORMATION()
    lists = {api.PROC_THREAD_ATTRIBUTE_HANDLE_LIST: handles, api.PROC_THREAD_ATTRIBUTE_JOB_LIST: jobs}
    with _inheritable(handles), _attribute_list(lists) as startup.lpAttributeList:
        api.CreateProcess(None, line, None, None, True, _FLAGS, _block(environment), str(folder), startup, created)
    return ProcessHandle(created.dwProcessId, api.Handle(created.hProcess)), api.Handle(created.hThread)


def _past_redirector(argv: Sequence[str], environment: Mapping[str, str]) -> tuple[Sequence[str], Mapping[str, str]]:
    """A virtual environment's python.exe starts the real one in a Job of its own, and would take its faults."""
    if sys.prefix == sys.base_prefix or os.path.normcase(argv[0]) != os.path.normcase(sys.executable):
        return argv, environment
    return [str(host.SYSTEM_PYTHON), *argv[1:]], {**environment, "__PYVENV_LAUNCHER__": sys.executable}


def _block(environment: Mapping[str, str]) -> bytes:
    """Names ignore case, and Windows wants them sorted."""
    entries = {name.upper(): f"{name}={value}\0" for name, value in environment.items()}
    return ("".join(entries[key] for key in sorted(entries)) + "\0\0").encode("utf-16-le", "surrogatepass")


@contextlib.contextmanager
def _inheritable(handles: Sequence[int]) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        for handle in handles:
            os.set_handle_inheritable(handle, True)
            undo.callback(os.set_handle_inheritable, handle, False)
        yield


@contextlib.contextmanager
def _attribute_list(lists: Mapping[int, Sequence[int]]) -> Iterator[int]:
    buffer = ctypes.create_string_buffer(_ATTRIBUTE_LIST_BYTES)
    api.InitializeProcThreadAttributeList(buffer, len(lists), 0, ctypes.c_size_t(len(buffer)))
    # The list only points at its values, so they must outlive it.
    arrays = {kind: (HANDLE * len(handles))(*handles) for kind, handles in lists.items()}
    try:
        for kind, array in arrays.items():
            api.UpdateProcThreadAttribute(buffer, 0, kind, array, ctypes.sizeof(array), None, None)
        yield ctypes.addressof(buffer)
    finally:
        api.DeleteProcThreadAttributeList(buffer)
