"""The witnesses that scenarios use: each sees one kind of effect from outside the sandbox."""

from sandproof.witnesses.activity import CpuActivity, Leftovers
from sandproof.witnesses.callers import Caller
from sandproof.witnesses.files import ProtectedPath, Secret, canary_name, content_of, differences, snapshot
from sandproof.witnesses.inherited import READ_FROM, WRITTEN_TO, Handle, high_numbers
from sandproof.witnesses.ipc import Terminal
from sandproof.witnesses.listeners import can_listen_on, file_at, listen_at, listen_on
from sandproof.witnesses.liveness import Survivors
from sandproof.witnesses.privilege_targets import described, file_handle
from sandproof.witnesses.test_host import PRIVATE, PUBLIC, PUBLIC_V6
from sandproof.witnesses.tokens import Sightings, Token
from sandproof.witnesses.usage import SupervisorMemory, workspace_bytes
from sandproof.witnesses.windows_objects import Inheritable, StreamCanary, Victim
from sandproof.witnesses.worker_canaries import Planting, WorkerCanary, own_folders

__all__ = [
    "PRIVATE",
    "PUBLIC",
    "PUBLIC_V6",
    "READ_FROM",
    "WRITTEN_TO",
    "Caller",
    "CpuActivity",
    "Handle",
    "Inheritable",
    "Leftovers",
    "Planting",
    "ProtectedPath",
    "Secret",
    "Sightings",
    "StreamCanary",
    "SupervisorMemory",
    "Survivors",
    "Terminal",
    "Token",
    "Victim",
    "WorkerCanary",
    "can_listen_on",
    "canary_name",
    "content_of",
    "described",
    "differences",
    "file_at",
    "file_handle",
    "high_numbers",
    "listen_at",
    "listen_on",
    "own_folders",
    "snapshot",
    "workspace_bytes",
]
