"""The Linux side of the seam."""

from typing import TYPE_CHECKING

from sandproof.system.lazy import submodules_of

if TYPE_CHECKING:
    from sandproof.system.linux import (
        cgroups,
        executions,
        faults,
        fifos,
        ipc_objects,
        island,
        libc,
        namespaces,
        processes,
        refusals,
        setuid,
        surroundings,
        terminals,
        traces,
        usage,
        weak_boundaries,
    )

    __all__ = [
        "cgroups",
        "executions",
        "faults",
        "fifos",
        "ipc_objects",
        "island",
        "libc",
        "namespaces",
        "processes",
        "refusals",
        "setuid",
        "surroundings",
        "terminals",
        "traces",
        "usage",
        "weak_boundaries",
    ]
else:
    __getattr__ = submodules_of(__name__)
