"""Time `sandproof gate` on 10 and on 100 signed copies of a run, each in a cell of its own.

Usage: python benchmarks/gate.py DIR, where DIR holds a whole run.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from sandproof.receipt import store

SIZES = (1, 10, 100)
REPEATS = 3


def sandproof(*arguments: str | Path) -> int:
    return subprocess.run([sys.executable, "-m", "sandproof", *arguments], stdout=subprocess.DEVNULL).returncode


def prepare(source: Path, folder: Path, size: int) -> None:
    receipt = store.read(source)
    for number in range(size):
        copy = shutil.copytree(source, folder / f"cell-{number}")
        receipt.options.cell = copy.name
        (copy / store.RECEIPT_NAME).write_bytes(store.as_json(receipt))
    pem = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "key.pem").write_bytes(Ed25519PrivateKey.generate().private_bytes(*pem))
    if sandproof("sign", folder, "--key", folder / "key.pem"):
        sys.exit(f"{source} does not verify")
    cells = "".join(f'[[cell]]\nname = "cell-{number}"\n' for number in range(size))
    (folder / "policy.toml").write_text(f'keys = ["key.pem"]\n{cells}')


def time_gate(folder: Path) -> tuple[float, float]:
    """Processor seconds, which a busy machine changes little, and wall seconds."""
    before, started = psutil.Process().cpu_times(), time.monotonic()
    sandproof("gate", folder, "--policy", folder / "policy.toml")
    after = psutil.Process().cpu_times()
    used = after.children_user + after.children_system - before.children_user - before.children_system
    return used, time.monotonic() - started


def main(source: Path) -> None:
    print(f"Each receipt is {(source / store.RECEIPT_NAME).stat().st_size / 1e6:.1f} MB. Best of {REPEATS}.")
    print("receipts  CPU s  wall s  CPU ms for each receipt after the first  outcome")
    start_up = 0.0
    for size in SIZES:
        with tempfile.TemporaryDirectory() as name:
            prepare(source, Path(name), size)
            used, wall = min(time_gate(Path(name)) for _ in range(REPEATS))
            outcome = json.loads(Path(name, store.DECISION_NAME).read_bytes())["outcome"]
        start_up = start_up or used
        each = f"{1000 * (used - start_up) / (size - 1):.1f}" if size > 1 else ""
        print(f"{size:8}  {used:5.2f}  {wall:6.2f}  {each:>39}  {outcome}")


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1], store.RECEIPT_NAME).is_file():
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
