"""Zip the modules that tasks and launchers import, as Python's embeddable build does: under Wine a stat is slow."""

import sys
import zipfile
from pathlib import Path

MODULES = """
    __future__ _compat_pickle _weakrefset collections contextlib copyreg ctypes encodings enum functools json keyword
    locale operator pickle re reprlib signal struct subprocess threading types warnings
"""

home = Path(sys.base_prefix)
with zipfile.PyZipFile(home / "python{}{}.zip".format(*sys.version_info), "w") as archive:
    for name in MODULES.split():
        package = home / "Lib" / name
        archive.writepy(package if package.is_dir() else f"{package}.py", filterfunc=lambda it: Path(it).name != "test")
