"""Job Objects."""

import ctypes
from ctypes.wintypes import BOOL

from sandproof.system.windows import api
from sandproof.system.windows.processes import KILLED, Held, hold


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

    def members(self) -> list[Held]:
        # A PID may have been reused between the listing and the opening.
        return list(filter(self._contains, hold(self.pids())))

    def terminate(self) -> None:
        api.TerminateJobObject(self.handle, KILLED)

    def _contains(self, process: Held) -> bool:
        api.IsProcessInJob(process.handle, self.handle, answer := BOOL())
        return bool(answer)

    def _query(self, kind: int, into: ctypes.Structure) -> None:
        api.QueryInformationJobObject(self.handle, kind, ctypes.byref(into), ctypes.sizeof(into), None)
