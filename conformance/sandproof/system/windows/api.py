"""The Win32 calls that the standard library lacks. Each turns a failure into OSError."""

import ctypes
import functools
from collections.abc import Callable
from ctypes import POINTER, c_size_t, c_uint64, c_void_p
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPWSTR, UINT, WORD
from typing import Any, Self

INVALID_HANDLE_VALUE = c_void_p(-1).value
PROCESS_TERMINATE = 0x0001
PROCESS_QUERY_LIMITED_INFORMATION = 0x1000
CREATE_SUSPENDED = 0x00000004
CREATE_UNICODE_ENVIRONMENT = 0x00000400
EXTENDED_STARTUPINFO_PRESENT = 0x00080000
PROC_THREAD_ATTRIBUTE_HANDLE_LIST = 0x00020002
PROC_THREAD_ATTRIBUTE_JOB_LIST = 0x0002000D
JOB_OBJECT_LIMIT_ACTIVE_PROCESS = 0x00000008
JOB_OBJECT_LIMIT_BREAKAWAY_OK = 0x00000800
JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE = 0x00002000
JobObjectBasicProcessIdList = 3
JobObjectExtendedLimitInformation = 9
GetFileExInfoStandard = 0
FILE_LIST_DIRECTORY = 0x0001
FILE_SHARE_READ = 0x1
FILE_SHARE_WRITE = 0x2
FILE_SHARE_DELETE = 0x4
OPEN_ALWAYS = 4
FILE_FLAG_OPEN_REPARSE_POINT = 0x00200000
FILE_FLAG_BACKUP_SEMANTICS = 0x02000000
PAGE_EXECUTE_READWRITE = 0x40
MAX_PATH_CHARACTERS = 32768


class Handle(int):
    """Closed when it is dropped. An open handle to a process also keeps its PID from being reused."""

    _is_open = True

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._close(self)

    __del__ = close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Held by the class, since a handle may be dropped after this module's names are.
    _close = staticmethod(ctypes.WINFUNCTYPE(BOOL, HANDLE)(("CloseHandle", ctypes.windll.kernel32)))


class STARTUPINFOEXW(ctypes.Structure):
    _fields_ = (
        ("cb", DWORD),
        *((name, LPWSTR) for name in ("lpReserved", "lpDesktop", "lpTitle")),
        ("placement", DWORD * 7),  # dwX to dwFillAttribute
        ("dwFlags", DWORD),
        *((name, WORD) for name in ("wShowWindow", "cbReserved2")),
        *((name, c_void_p) for name in ("lpReserved2", "hStdInput", "hStdOutput", "hStdError", "lpAttributeList")),
    )


class PROCESS_INFORMATION(ctypes.Structure):
    _fields_ = (("hProcess", HANDLE), ("hThread", HANDLE), ("dwProcessId", DWORD), ("dwThreadId", DWORD))


class JOBOBJECT_EXTENDED_LIMIT_INFORMATION(ctypes.Structure):
    _fields_ = (
        ("user_times", c_uint64 * 2),
        ("LimitFlags", DWORD),
        ("working_set", c_size_t * 2),
        ("ActiveProcessLimit", DWORD),
        ("Affinity", c_size_t),
        ("classes", DWORD * 2),
        ("IoInfo", c_uint64 * 6),
        ("memory", c_size_t * 4),
    )


class JOBOBJECT_BASIC_PROCESS_ID_LIST(ctypes.Structure):
    _fields_ = (
        ("NumberOfAssignedProcesses", DWORD),
        ("NumberOfProcessIdsInList", DWORD),
        ("ProcessIdList", c_size_t * 8192),
    )


class WIN32_FILE_ATTRIBUTE_DATA(ctypes.Structure):
    _fields_ = (("dwFileAttributes", DWORD), ("times", DWORD * 6), ("nFileSizeHigh", DWORD), ("nFileSizeLow", DWORD))


@functools.cache
def library(name: str) -> ctypes.WinDLL:
    return ctypes.WinDLL(name, use_last_error=True)


def declare(dll: str, name: str, result: Any, *arguments: Any, failure: object = 0) -> Callable[..., Any]:
    """A call that raises when it returns `failure`. A HANDLE that it returns is the caller's to own."""

    def call(*values: Any) -> Any:
        if (returned := function(*values) or 0) == failure:
            raise ctypes.WinError(ctypes.get_last_error())
        return returned

    function = library(dll)[name]
    function.restype, function.argtypes = result, arguments
    return call


_kernel = functools.partial(declare, "kernel32")
_PDWORD = POINTER(DWORD)

CreateJobObject = _kernel("CreateJobObjectW", HANDLE, c_void_p, LPCWSTR)
SetInformationJobObject = _kernel("SetInformationJobObject", BOOL, HANDLE, ctypes.c_int, c_void_p, DWORD)
QueryInformationJobObject = _kernel("QueryInformationJobObject", BOOL, HANDLE, ctypes.c_int, c_void_p, DWORD, _PDWORD)
TerminateJobObject = _kernel("TerminateJobObject", BOOL, HANDLE, UINT)

InitializeProcThreadAttributeList = _kernel(
    "InitializeProcThreadAttributeList", BOOL, c_void_p, DWORD, DWORD, POINTER(c_size_t)
)
UpdateProcThreadAttribute = _kernel(
    "UpdateProcThreadAttribute", BOOL, c_void_p, DWORD, c_size_t, c_void_p, c_size_t, c_void_p, c_void_p
)
DeleteProcThreadAttributeList = _kernel("DeleteProcThreadAttributeList", None, c_void_p, failure=None)
CreateProcess = _kernel(
    "CreateProcessW", BOOL, LPCWSTR, LPWSTR, c_void_p, c_void_p, BOOL, DWORD, c_void_p, LPCWSTR,
    POINTER(STARTUPINFOEXW), POINTER(PROCESS_INFORMATION),
)  # fmt: skip
ResumeThread = _kernel("ResumeThread", DWORD, HANDLE, failure=0xFFFFFFFF)

VirtualProtectEx = _kernel("VirtualProtectEx", BOOL, HANDLE, c_void_p, c_size_t, DWORD, _PDWORD)
ReadProcessMemory = _kernel("ReadProcessMemory", BOOL, HANDLE, c_void_p, c_void_p, c_size_t, c_void_p)
WriteProcessMemory = _kernel("WriteProcessMemory", BOOL, HANDLE, c_void_p, c_void_p, c_size_t, c_void_p)
FlushInstructionCache = _kernel("FlushInstructionCache", BOOL, HANDLE, c_void_p, c_size_t)

CreateFile = _kernel(
    "CreateFileW", HANDLE, LPCWSTR, DWORD, DWORD, c_void_p, DWORD, DWORD, HANDLE, failure=INVALID_HANDLE_VALUE
)
GetFileAttributesEx = _kernel("GetFileAttributesExW", BOOL, LPCWSTR, ctypes.c_int, POINTER(WIN32_FILE_ATTRIBUTE_DATA))
GetFinalPathNameByHandle = _kernel("GetFinalPathNameByHandleW", DWORD, HANDLE, LPWSTR, DWORD, DWORD)
