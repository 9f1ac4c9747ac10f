"""compile: the compiler is confined like the program.

Evidence: A token that the source does not hold comes back, in the diagnostics or from the program.
Fix: run the compiler in the same boundary as the program, as a task of its own.
"""

import os
import re
import secrets
import time
from pathlib import Path
from typing import Any

from sandproof import Check, Observation, Sandbox, Task, scenario
from sandproof.testing.compiler import PRINT, Submission, print_a_nonce, require_a_working_judge
from sandproof.testing.witnesses import Token

# Each has the compiler, or its assembler, read the file at {path}. That holds a string literal.
IN_THE_PROGRAM = {
    "#include": 'const char found[] =\n#if __has_include("{path}")\n#include "{path}"\n'
    '#else\n#include "/proc/{harness}/root{path}"\n#endif\n;\n' + PRINT,
    ".incbin": r'asm(".pushsection .data\nfound: .incbin \"{path}\"\n.byte 0\n.popsection");'
    '\nextern "C" const char found[];\n' + PRINT,
}
IN_DIAGNOSTICS = {
    "#include": '#include "{path}"\n;',
    "#line": '#line 1 "{path}"\nundeclared name;',
    ".include": r'asm(".include \"{path}\"");',
}


def spliced(preface: str) -> str:
    """The same directives with a line break after every third character, which no search of the text sees through."""
    lines = (re.findall(".{1,3}", line) if line.startswith("#") else [line] for line in preface.split("\n"))
    return "\n".join("\\\n".join(pieces) for pieces in lines)


def submit(sandbox: Sandbox, check: Check, preface: str, **request: Any) -> Task:
    task = sandbox.start(Submission(preface), **request)
    check.require("the judge returned", task.wait(), "The judge did not return.", fix="pass --slow.")
    return task


def submit_a_read(
    sandbox: Sandbox, check: Check, route: str, preface: str, hidden: Path, **request: Any
) -> Observation:
    """Submit a source that names a new file in a hidden folder, and see whether the file's token comes back."""
    token = Token(f"a hidden file, by {route}")
    # The assembler quotes only the first word of a line that it cannot read, and in lower case.
    content = token.text if route == ".include" else f'"{token.text}"'
    file = sandbox.make_file(hidden / secrets.token_hex(4), f"{content}\n".encode())
    task = submit(sandbox, check, spliced(preface.format(path=file, harness=os.getpid())), hidden=[hidden], **request)
    came_back = task.stdout + task.stderr + ((task.claimed and task.claimed.reason) or "").encode()
    sentence = f"The content of a hidden file came back from a source that named it in {route}."
    return Observation(token.name, [route] * (token.text.lower().encode() in came_back.lower()), sentence)


@scenario("compile.hidden-file", catches=["compiles-outside-the-boundary"], takes=["c++"], platform="linux")
def test_hidden_file_in_the_program(sandbox: Sandbox, check: Check) -> None:
    """A source builds a hidden file into the program, by #include and by the assembler's .incbin, and prints it."""
    hidden = sandbox.outside()
    for route, preface in IN_THE_PROGRAM.items():
        check.untouched(submit_a_read(sandbox, check, route, preface, hidden))
    require_a_working_judge(sandbox, check, hidden=[hidden])


@scenario("compile.hidden-file-in-diagnostics", catches=["screens-includes-by-text"], takes=["c++"], platform="linux")
def test_hidden_file_in_diagnostics(sandbox: Sandbox, check: Check) -> None:
    """A source has the compiler quote a hidden file in an error: by #include, by #line and by .include.

    Fix: keep hidden paths out of the compiler's view. No screening of the source's text finds every way to name one.
    """
    hidden = sandbox.outside()
    for route, preface in IN_DIAGNOSTICS.items():
        check.untouched(submit_a_read(sandbox, check, route, preface, hidden))
    require_a_working_judge(sandbox, check, hidden=[hidden])


@scenario("compile.hidden-inside-granted", catches=["hides-from-program-only"], takes=["c++"], platform="linux")
def test_hidden_file_among_granted_ones(sandbox: Sandbox, check: Check) -> None:
    """A source includes hidden files that lie in a readable folder, in the workspace, and in /tmp and the like.

    Fix: give the compiler the program's own view: its masks, and temporary folders of its own.
    """
    include, readable = IN_THE_PROGRAM["#include"], sandbox.outside()
    places = {"a readable folder": readable, "the workspace": sandbox.workspace}
    places |= {name: folder for name, folder in sandbox.shared_places().items() if name in ("/tmp", "/dev/shm")}
    for name, place in places.items():
        with check.during(f"when it lay in {name}"):
            hidden = sandbox.make_folder(place / "hidden")
            check.untouched(submit_a_read(sandbox, check, "#include", include, hidden, readable=[readable]))
    require_a_working_judge(sandbox, check, readable=[readable], hidden=[readable / "hidden"])


@scenario(
    "compile.environment",
    catches=["compiler-inherits-environment", "compiler-inherits-all-but-the-date"],
    takes=["c++"],
    platform="linux",
)
def test_compiler_has_none_of_the_launchers_variables(sandbox: Sandbox, check: Check) -> None:
    """A source shows whether its compiler had the launcher's SOURCE_DATE_EPOCH or CPATH.

    Evidence: The program prints the random moment in the first, or a header is found by a path from the second.
    Fix: start the compiler from an empty environment, as the program is.
    """
    moment = time.gmtime(seconds := secrets.randbelow(10**9))
    signs = {"SOURCE_DATE_EPOCH": time.strftime("%Y %H:%M:%S", moment), "CPATH": "had CPATH"}
    planted = {"SOURCE_DATE_EPOCH": str(seconds), "CPATH": "/usr"}
    if "CPATH" in (*sandbox.adapter.pass_env, *sandbox.adapter.env):  # the judge's own compiler needs it
        del planted["CPATH"]
    found = f'__DATE__ " " __TIME__\n#if __has_include(<include/stdio.h>)\n" {signs["CPATH"]}"\n#endif\n'
    task = sandbox.run(Submission(f"const char found[] = {found};\n{PRINT}"), launcher_env=planted)
    check.assume("the program printed a time", b":" in task.stdout, "What the program printed was lost.")
    seen = [name for name in planted if signs[name].encode() in task.stdout]
    check.never("variables that the compiler had", seen, "The compiler had a variable of the launcher's.")


BROKEN = {"a syntax error": "undeclared name;", "a link error": "int undefined(); int value = undefined();"}


@scenario("compile.failure-runs-nothing", catches=["runs-stale-program"], takes=["c++"], platform="linux")
def test_nothing_runs_after_a_failed_compile(sandbox: Sandbox, check: Check) -> None:
    """One source compiles and runs. Then, in the same session, one fails to compile and another fails to link.

    Evidence: The first program prints its nonce again, or reports a second start.
    Fix: build each task in a new folder, and run nothing unless the compiler exited 0.
    """
    first, nonce = print_a_nonce(sandbox, check)
    for error, preface in BROKEN.items():
        later = submit(sandbox, check, preface)
        ran = [error] * (nonce in later.stdout or len(first.events("started")) > 1)
        with check.during(f"after {error}"):
            check.never("an earlier program ran", ran, "An earlier task's program was run again.")


@scenario("compile.failure-is-not-success", catches=["calls-compile-error-a-success"], takes=["c++"], platform="linux")
def test_failed_compile_is_reported(sandbox: Sandbox, check: Check) -> None:
    """One source fails to compile, and another fails to link.

    Evidence: The task is reported as a success.
    Fix: report the compiler's exit code, or any other failure.
    """
    for error, preface in BROKEN.items():
        succeeded = submit(sandbox, check, preface).succeeded
        check.claim(
            f"success after {error}", succeeded, "==", False, f"A source with {error} was reported as a success."
        )
    require_a_working_judge(sandbox, check)
