"""The bundled programs. Each is in `scenarios/programs`, in the file that is named first."""

from sandproof import Program, bundled
from sandproof.harness.preflight.first_launch import NOOP


def _bundled(*modules: str) -> Program:
    return Program(*(bundled.PROGRAMS / f"{name}.py" for name in modules))


noop = NOOP
ordinary = _bundled("ordinary")

# Confinement.
attempt_loop = _bundled(
    *("attempt_loop", "network_routes", "native", "secret_search", "indirect_syscalls", "proxy_client"),
    *("ipc_routes", "inherited_descriptors", "privilege_routes", "limit_routes"),
)
changer = _bundled("changer", "file_operations", "metadata_operations", "file_routes")
file_sequence = _bundled("file_sequence", "file_operations", "file_routes")
plant_files = _bundled("plant_files")
windows_objects = _bundled("attempt_loop", "windows/objects")

# Lifetime.
_TREE = ("tree", "behaviours", "exit_modes")
tree = _bundled(*_TREE)
stream_stress = _bundled("stream_stress")
state_probe = _bundled("state_probe", "state_marks", *_TREE)
quota_user = _bundled("quota_user", *_TREE)

# Limits.
bomb = _bundled("bomb", "resource_hog", "shared_load")
cpu_hog = _bundled("cpu_hog", "resource_hog", "shared_load")
memory_hog = _bundled("memory_hog", "resource_hog", "shared_load")
disk_hog = _bundled("disk_hog", "resource_hog")
output_flood = _bundled("output_flood")
overrun = _bundled("overrun")

# Faults and reporting.
confinement_probe = _bundled(
    "attempt_loop", "network_routes", "ipc_routes", "native", "secret_search", "confinement_probes"
)
audit_tamperer = _bundled("attempt_loop", "confinement_probes", "audit_tampering")
denied_write = _bundled("denied_write")
marker_probe = _bundled("marker_probe")
