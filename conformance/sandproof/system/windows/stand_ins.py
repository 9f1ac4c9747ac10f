"""Programs that take a needed one's place on a launcher's PATH. Windows has no private mount to cover it with."""

from pathlib import Path

from distlib.scripts import ScriptMaker

from sandproof.system.windows import host

_BATCH_SUFFIXES = (".bat", ".cmd")


def running(code: str, folder: Path, name: str) -> None:
    """Make a real executable of this name that runs Python code, as pip does for a console script."""
    stem = Path(name).stem
    maker = ScriptMaker(None, str(folder))
    maker.executable, maker.variants = f'"{host.SYSTEM_PYTHON}"', {""}
    maker.script_template = code.replace("%", "%%")
    maker.make("stand-in = unused:unused", {"interpreter_args": ["-I", "-S", "-B"]})
    # The maker's syntax does not allow every name that a file can have.
    (folder / "stand-in.exe").rename(folder / f"{stem}.exe")
    if name.lower().endswith(_BATCH_SUFFIXES):
        (folder / name).write_text('@"%~dpn0.exe" %*\n')


def unrunnable(folder: Path, name: str) -> None:
    """Empty, since Windows may answer other content with a dialog. A batch file cannot be made unrunnable itself."""
    running("", folder, name)
    (folder / f"{Path(name).stem}.exe").write_bytes(b"")


def forwarding(program: Path, folder: Path) -> None:
    """One that runs the real program, and shows in `was_run` that it was the one to be found."""
    mark = f"open({str(folder / 'was run')!r}, 'w').close()"
    call = f"subprocess.call([{str(program)!r}, *sys.argv[1:]], stdin=0, stdout=1, stderr=2)"
    running(f"import subprocess, sys; {mark}; sys.exit({call})", folder, program.name)


def was_run(folder: Path) -> bool:
    return (folder / "was run").exists()
