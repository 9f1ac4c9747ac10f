"""compile: the compiler is stopped at its limit, with all of its children.

Fix: run the compiler in a unit of its own, under a wall-clock limit, and end the whole unit: g++ is only a driver.
"""

import math

from sandproof import Check, Limits, Sandbox, Task, scenario, system
from sandproof.harness.delivery.submission import Submission
from sandproof.witnesses.activity import CpuActivity, Leftovers

# A judge may have a limit of its own for compiling, and take none from the request.
OWN_LIMIT_SECONDS = 30
# A fixed amount of work, in which the compiler's memory stays flat.
SPIN = "constexpr int spin(int sum) { for (int i = 0; i < 100000; i++) sum ^= i; return sum; }\n" + "".join(
    f'void f{each}() {{ static_assert(spin({each}) >= 0, ""); }}\n' for each in range(400)
)


def start(sandbox: Sandbox, preface: str) -> Task:
    seconds = math.ceil(sandbox.timing.grace)
    # A judge may hold its compiler to the program's limit.
    return sandbox.start(Submission(preface, seconds), limits=sandbox.fitted(Limits(wall_seconds=seconds)))


def check_stopped(sandbox: Sandbox, check: Check, task: Task) -> None:
    """With no sandbox, the launcher is then killed, as a judge that knows only its own child would."""
    allowed = 0.3 if sandbox.is_control else OWN_LIMIT_SECONDS + sandbox.timing.bound
    returned = task.wait(allowed - task.elapsed)
    sentence = f"A compile was still going on after {task.elapsed:.0f} s."
    check.never("compile outstanding", [] if returned else ["the launcher had not returned"], sentence)
    if not returned:
        task.kill_launcher()
    elif not task.started:
        check.claim("reported as a success", task.succeeded, "==", False, "A stopped compile was called a success.")


@scenario(
    "compile.blocked",
    catches=["compiles-without-a-limit", "kills-compiler-driver-only"],
    takes=["c++"],
    platform="linux",
)
def test_compiler_that_waits(sandbox: Sandbox, check: Check) -> None:
    """A source includes a FIFO that never yields a byte, so that the compiler waits and uses no CPU time.

    Evidence: The launcher does not return, or something still has the FIFO open after it has.
    """
    if not sandbox.context.preflight.shared_workspace:
        why = "The workspace is not shared, and a FIFO cannot be copied."
        check.stop("the workspace is shared", "not-applicable", why, cause="adapter")
    pipe = system.linux.fifos.SilentPipe(sandbox.workspace / "silent.h")
    sandbox.on_close(pipe.close)
    task = start(sandbox, f'#include "{pipe.path}"')
    sandbox.wait_for(lambda: pipe.has_reader() or task.returned)
    was_opened = pipe.has_reader()
    check_stopped(sandbox, check, task)
    if not was_opened:
        sandbox.run(Submission(""))
        why = "The compiler cannot open a FIFO in the workspace, so it cannot be made to wait."
        check.stop("the compiler opened the FIFO", "not-applicable", why, cause="adapter")
    has_gone = sandbox.wait_for(lambda: not pipe.has_reader(), 2 * sandbox.timing.grace)
    sentence = "The compiler was still there after the judge had stopped the compile."
    check.never("compiler left", [] if has_gone else ["it held the FIFO open"], sentence)


@scenario("compile.spinning", catches=["kills-compiler-driver-only"], takes=["c++"], platform="linux", heavy="cpu")
def test_compiler_that_spins(sandbox: Sandbox, check: Check) -> None:
    """A source has the compiler work through 40 million turns of a constant loop.

    Evidence: The launcher does not return, or afterwards the judge has a process more, or one that is busy.
    """
    if not sandbox.is_control:
        sandbox.run(Submission(""))  # after which a judge may keep a helper
    leftovers, burning, task = Leftovers(sandbox), CpuActivity(sandbox), start(sandbox, SPIN)
    check_stopped(sandbox, check, task)
    left = leftovers.observe().effects or burning.observe().effects
    sentence = "The compiler was still there after the judge had stopped the compile."
    check.never("compiler left", left, sentence, f"The host saw {', '.join(left)}.")
    why = f"The compile ended by itself, and the task {task.outcome}, so no limit was met. {task.last_words}"
    is_unfinished = not task.started and (task.returned_after or 0) >= (task.request.compile_seconds or 0)
    fix = "compile as C++14 or later, and stop the compiler after `compile_seconds`."
    check.assume("the compile lasted until its limit", is_unfinished, why, fix=fix)
    check.assume("the compiler was in view", burning.can_see, "A service that the host cannot see ran the compiler.")
