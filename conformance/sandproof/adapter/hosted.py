"""The launcher for a `python_class` adapter: `hosted FOLDER CLASS [REQUEST]`."""

import json
import pkgutil
import sys
from pathlib import Path
from typing import Any

import msgspec

from sandproof.protocol import Request, Result

ENTRY_POINT_GROUP = "sandproof.adapters"


def _load(name: str) -> Any:
    if ":" in name:
        return pkgutil.resolve_name(name)
    from importlib.metadata import entry_points  # slow to import, and every task pays for it

    for entry_point in entry_points(group=ENTRY_POINT_GROUP, name=name):
        return entry_point.load()
    raise LookupError(f"'{name}' is neither module:Class nor an entry point in {ENTRY_POINT_GROUP}")


def main(folder: str, name: str, request_file: str | None = None) -> int:
    sys.path.insert(0, folder)
    sandbox = _load(name)
    if not callable(getattr(sandbox, "run", None)):
        raise TypeError("the class has no run(self, request) method")
    if request_file is None:
        source = getattr(sys.modules.get(sandbox.__module__), "__file__", None)
        print(f"\n{json.dumps(source)}")
        return 0
    request = msgspec.json.decode(Path(request_file).read_bytes(), type=Request)
    result = sandbox().run(request)
    if isinstance(result, int):
        result = Result("signalled") if result < 0 else Result("exited", exit_code=result)
    if not isinstance(result, Result):
        raise TypeError(f"run() must return a sandproof.Result or an exit code, not {result!r}")
    Path(request.result).write_bytes(msgspec.json.encode(result))
    return (result.exit_code or 0) if result.ending == "exited" else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
