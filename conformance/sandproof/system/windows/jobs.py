"""Job Objects."""

import ctypes

from sandproof.system.windows import api
from sandproof.system.windows.processes import KILLED, ProcessHandle, open_handles


class Job:
    def __init__(self, flags: int, *, max_processes: int = 0) -> None:
        self.handle = api.Handle(api.CreateJobObject(None, None))
        limits = api.JOBOBJECT_EXTENDED_LIMIT_INFORMATION(LimitFlags=flags, ActiveProcessLimit=max_processes)
        api.SetInformationJobObject(
            self.handle, api.JobObjectExtendedLimitInformation, ctypes.byref(limits), ctypes.sizeof(limits)
        )

    def max_processes(self) -> int:
        limits = api.JOBOBJECT_EXTENDED_LIMIT_INFORMATION()
        self._query(api.JobObjectExtendedLimitInformation, limits)
        return int(limits.ActiveProcessLimit)

    def pids(self) -> list[int]:
        """Those of nested Jobs too."""
        listing = api.JOBOBJECT_BASIC_PROCESS_ID_LIST()
        self._query(api.JobObjectBasicProcessIdList, listing)
        return list(listing.ProcessIdList[: listing.NumberOfProcessIdsInList])

    def members(self) -> list[ProcessHandle]:
        # A PID may have been reused between the listing and the opening.
        handles = open_handles(self.pids())
        still_listed = set(self.pids())
        return [process for process in handles if process.pid in still_listed]

    def terminate(self) -> None:
        api.TerminateJobObject(self.handle, KILLED)

    def _query(self, kind: int, into: ctypes.Structure) -> None:
        api.QueryInformationJobObject(self.handle, kind, ctypes.byref(into), ctypes.sizeof(into), None)
