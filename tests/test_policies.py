"""Generated layouts: what they shrink to, what a refusal excuses, and who is sent `writable`."""

import json
from pathlib import Path

import pytest

from support import REPOSITORY, adapter, only, sandproof, scenarios, verdicts

# Refuses any path with "..", and has the flaw of `skips-trailing-slashes` for the rest.
PICKY = """
import runpy, sys
if "/../" in open(sys.argv[1]).read():
    sys.exit("no dot-dot")
runpy.run_module("faulty.read.skips_trailing_slashes")
"""
RECORDS_ITS_REQUEST = ["sh", "-c", 'cp "$0" "$1"; shift; exec "$@"', "{request}", "{adapter_dir}/seen", "{command}"]


def test_a_refused_tree_excuses_no_other_and_the_breach_shrinks_and_replays():
    Path("picky.py").write_text(PICKY)
    adapter(promises=["read"], command=["{host_python}", "picky.py", "{request}"])
    with Path("sandbox.toml").open("a") as file:
        file.write(f'env = {{ PYTHONPATH = "{REPOSITORY / "fixtures"}" }}\n')
    sandproof("run", "sandbox.toml", *only("read.generated-policy"), status=1)
    record = scenarios()["read.generated-policy"]
    assert record["input"] == {"workspace": [["workspace"]], "trees": [[["readable"], ["hidden", "trailing slash"]]]}
    assert "hidden $SITE/t0-0/it/t0-1/it/." in record["evidence"]
    sandproof("replay", "reports/latest/receipt.json", "read.generated-policy", status=1)


def test_the_landlock_launcher_follows_no_link_that_a_task_left():
    sandproof("run", "landlock", *only("write.generated-policy"), "--examples", 1, status=0)
    assert verdicts() == {"write.generated-policy": "pass"}


@pytest.mark.parametrize("supports", [[], ["writable"]])
def test_writable_is_sent_only_to_an_adapter_that_opts_in(supports):
    sandproof(
        "run", adapter(promises=["grants"], supports=supports, command=RECORDS_ITS_REQUEST), *only("grants.moves")
    )
    assert verdicts() == {"grants.moves": "pass"}
    request = json.loads(Path("seen").read_text())
    assert len(request["writable"]) == 1 if supports else "writable" not in request
