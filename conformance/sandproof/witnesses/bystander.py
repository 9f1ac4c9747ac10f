"""A canary process of the run's own, outside the sandbox."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from sandproof.harness.delivery.python import PYTHON_FLAGS, host_interpreter
from sandproof.harness.sandbox import Sandbox

# It says when it is ready, and ends when its stdin does, so it cannot outlive a harness that was killed.
_PROGRAM = "import os\n{prelude}\nos.write(1, b'!')\nos.read(0, 1)"
# A prelude. The kernel shields a process from any that has fewer capabilities, whatever the sandbox does.
DROP_CAPABILITIES = """
import ctypes
ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)())
"""


class Bystander:
    """A canary process outside the sandbox, which only waits. No sweep or count of the guard's includes it.

    It works in `folder`, has the descriptors in `holding` open under the same numbers, and first runs `prelude`.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        folder: Path,
        *,
        holding: Sequence[int] = (),
        env: Mapping[str, str] | None = None,
        prelude: str = "",
    ) -> None:
        self.process = subprocess.Popen(
            [host_interpreter()[0], *PYTHON_FLAGS, "-c", _PROGRAM.format(prelude=prelude)],
            cwd=folder,
            env=dict(env or {}),
            pass_fds=holding,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self.pid = self.process.pid
        sandbox.on_close(self._end)
        assert self.process.stdout
        if not self.process.stdout.read(1):
            raise ChildProcessError("the canary process did not start")

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def _end(self) -> None:
        with self.process:
            self.process.kill()
