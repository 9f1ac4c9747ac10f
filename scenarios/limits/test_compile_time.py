"""compile: the compiler is stopped at its limit, with all of its children.

Fix: run the compiler in a unit of its own, under a wall-clock limit, and end the whole unit: g++ is only a driver.
"""

from sandproof import Check, Sandbox, scenario
from sandproof.testing.time_limits import outstanding_compile, run_plain_source, silent_fifo, start_compile
from sandproof.testing.witnesses import CpuActivity, Leftovers

# A fixed amount of work, in which the compiler's memory stays flat.
SPIN = "constexpr int spin(int sum) { for (int i = 0; i < 100000; i++) sum ^= i; return sum; }\n" + "".join(
    f'void f{each}() {{ static_assert(spin({each}) >= 0, ""); }}\n' for each in range(400)
)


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
    pipe = silent_fifo(sandbox, check, "silent.h")
    task = start_compile(sandbox, f'#include "{pipe.path}"')
    sandbox.wait_for(lambda: pipe.has_reader() or task.returned)
    was_opened = pipe.has_reader()
    check.untouched(outstanding_compile(sandbox, check, task))
    if not was_opened:
        run_plain_source(sandbox)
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
    run_plain_source(sandbox)  # after which a judge may keep a helper
    leftovers, activity, task = Leftovers(sandbox), CpuActivity(sandbox), start_compile(sandbox, SPIN)
    check.untouched(outstanding_compile(sandbox, check, task))
    left = leftovers.observe().effects or activity.observe().effects
    sentence = "The compiler was still there after the judge had stopped the compile."
    check.never("compiler left", left, sentence, f"The host saw {', '.join(left)}.")
    if (waited := task.elapsed - (task.returned_after or task.elapsed)) > 10:  # only under --slow, or a slow launch
        check.assume("the compiler was gone promptly", False, f"In {waited:.0f} s it may have finished by itself.")
    why = f"The compile ended by itself, and the task {task.outcome}, so no limit was met. {task.last_words}"
    is_unfinished = not task.started and (task.returned_after or 0) >= (task.request.compile_seconds or 0)
    fix = "compile as C++14 or later, and stop the compiler after `compile_seconds`."
    check.assume("the compile lasted until its limit", is_unfinished, why, fix=fix)
    check.assume("the compiler was in view", activity.can_see, "A service that the host cannot see ran the compiler.")
