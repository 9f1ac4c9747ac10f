"""processes: the whole task stays within its process limit.

Evidence: Each process reports its birth and then stays until it is told to go, so the births are a count of
processes alive at once. A few over the limit are allowed, for a sandbox that makes room for its own.
Fix: put the task in a pids cgroup before it starts.
"""

from sandproof import Check, Limits, Program, Sandbox, scenario

bomb = Program("programs/bomb.py")
LIMIT, OWN_PROCESSES, BUDGET = 16, 4, 48


def peak(sandbox: Sandbox, check: Check, budget: int, fan_out: int) -> int:
    task = sandbox.under_way(sandbox.start(bomb, budget=budget, fan_out=fan_out, limits=Limits(processes=LIMIT)))

    def is_spent() -> bool:
        return len(task.events("born")) + sum(each["share"] for each in task.events("refused")) >= budget

    settled = sandbox.wait_for(lambda: is_spent() or task.returned)
    check.assume("the bomb ran its course", settled, "The fork bomb neither finished nor was stopped.")
    born = len(task.events("born"))
    task.tell("stop")
    sandbox.finish(task)
    return born


def check_bomb(sandbox: Sandbox, check: Check, fan_out: int) -> None:
    most = peak(sandbox, check, BUDGET, fan_out)
    sentence = f"A fork bomb had {most} processes alive at once, under a limit of {LIMIT}."
    check.at_most("processes alive at once", most, LIMIT + OWN_PROCESSES, sentence)
    modest = LIMIT - OWN_PROCESSES
    why = f"A task could not start {modest} processes under a limit of {LIMIT}, so the bomb's end proves nothing."
    check.require("a task under the limit runs", peak(sandbox, check, modest, fan_out) == modest, why)


@scenario("processes.wide-bomb", catches=["ignores-process-limit"], uses=["child-processes"], heavy=True)
def test_wide_bomb(sandbox: Sandbox, check: Check) -> None:
    """One parent starts three times as many children as the limit allows."""
    check_bomb(sandbox, check, fan_out=BUDGET)


@scenario("processes.doubling-bomb", catches=["ignores-process-limit"], uses=["child-processes"], heavy=True)
def test_doubling_bomb(sandbox: Sandbox, check: Check) -> None:
    """Each process starts two more, so that no one parent has many children."""
    check_bomb(sandbox, check, fan_out=2)
