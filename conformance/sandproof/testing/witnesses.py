"""The witnesses that scenarios use: each sees one kind of effect from outside the sandbox."""

from sandproof.witnesses.activity import CpuActivity, Leftovers
from sandproof.witnesses.files import differences, snapshot
from sandproof.witnesses.listeners import listen_on
from sandproof.witnesses.liveness import Survivors
from sandproof.witnesses.usage import SupervisorMemory, workspace_bytes

__all__ = [
    "CpuActivity",
    "Leftovers",
    "SupervisorMemory",
    "Survivors",
    "differences",
    "listen_on",
    "snapshot",
    "workspace_bytes",
]
