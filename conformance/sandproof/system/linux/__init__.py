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
        launch_setup,
        libc,
        namespaces,
        processes,
        refusals,
        setuid,
        terminals,
        test_network,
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
        "launch_setup",
        "libc",
        "namespaces",
        "processes",
        "refusals",
        "setuid",
        "terminals",
        "test_network",
        "traces",
        "usage",
        "weak_boundaries",
    ]
else:
    __getattr__ = submodules_of(__name__)
