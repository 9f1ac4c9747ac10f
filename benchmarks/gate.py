"""Measure `sandproof gate` on up to 1,000 signed copies of a run, each in a cell of its own.

Usage: python benchmarks/gate.py DIR, where DIR holds a whole run. The copies take 1,000 times its room.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from sandproof.receipt import store

SIZES = (1, 10, 100, 1000)
LARGEST_REPORT = 100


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


def measure(*arguments: str | Path) -> tuple[float, float]:
    """Processor seconds, which a busy machine changes little, and peak memory in MiB."""
    command = subprocess.Popen([sys.executable, "-m", "sandproof", *arguments], stdout=subprocess.DEVNULL)
    _, command.returncode, usage = os.wait4(command.pid, 0)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(source: Path) -> None:
    print(f"Each receipt is {(source / store.RECEIPT_NAME).stat().st_size / 1e6:.1f} MB.")
    print("receipts   CPU s  CPU ms for each  peak MiB  HTML report, MB  outcome")
    for size in SIZES:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            prepare(source, folder, size)
            used, peak = measure("gate", folder, "--policy", folder / "policy.toml")
            outcome = json.loads((folder / store.DECISION_NAME).read_bytes())["outcome"]
            page = ""
            if size <= LARGEST_REPORT:
                sandproof("report", folder, "--policy", folder / "policy.toml", "--format", "html")
                page = f"{(folder / store.REPORT_NAMES['html']).stat().st_size / 1e6:.1f}"
        print(f"{size:8}  {used:6.1f}  {1000 * used / size:15.0f}  {peak:8.0f}  {page:>15}  {outcome}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1], store.RECEIPT_NAME).is_file():
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
