"""The GitHub Action and its example: linted, and its shell steps run as a runner would run them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

import release
import support
from sandproof.gate import policy
from support import REPOSITORY, need

EXAMPLE = REPOSITORY / "examples/release-gate"


def test_example_workflow_passes_actionlint_with_the_action_in_place():
    workflow = Path(".github/workflows/release.yml")
    for source, place in (
        (EXAMPLE / "workflow.yml", workflow),
        (REPOSITORY / "action.yml", Path(".github/actions/sandproof/action.yml")),
    ):
        place.parent.mkdir(parents=True)
        shutil.copy(source, place)
    subprocess.run([need("git"), "init", "-q"], check=True)
    subprocess.run([need("actionlint")], check=True)
    workflow.write_text(workflow.read_text().replace("signing-key:", "singing-key:"))
    assert "singing-key" in subprocess.run(["actionlint"], capture_output=True, text=True).stdout


def test_the_repositorys_own_workflow_passes_actionlint():
    subprocess.run([need("actionlint"), REPOSITORY / ".github/workflows/ci.yml"], check=True)


def test_example_policy_names_the_workflows_cells():
    release.key_pair("ci")
    rules = policy.load(Path(shutil.copy(EXAMPLE / "policy.toml", "."))).rules
    job = yaml.safe_load((EXAMPLE / "workflow.yml").read_text())["jobs"]["conformance"]
    assert [cell.name for cell in rules.cell] == job["strategy"]["matrix"]["cell"]


def use_action(**given):
    """Run the steps after the installation, and return the status of the first that fails."""
    action = yaml.safe_load((REPOSITORY / "action.yml").read_text())
    values = {
        f"inputs.{name}": given.get(name.replace("-", "_"), spec.get("default", ""))
        for name, spec in action["inputs"].items()
    }
    values["steps.install.outputs.sandproof"] = str(Path(sys.executable).with_name("sandproof"))
    runner = {"GITHUB_ACTION_PATH": str(REPOSITORY), "GITHUB_OUTPUT": "outputs", "GITHUB_STEP_SUMMARY": "summary.md"}
    for step in action["runs"]["steps"][2:]:
        Path("outputs").write_text("")
        own = {name: values[re.fullmatch(r"\$\{\{ (.*) }}", text)[1]] for name, text in step["env"].items()}
        if status := subprocess.run(
            ["bash", "-eo", "pipefail", "-c", step["run"]], env=os.environ | runner | own
        ).returncode:
            return status
        for name, value in (line.split("=", 1) for line in Path("outputs").read_text().splitlines()):
            values[f"steps.{step['id']}.outputs.{name}"] = value
    return 0


def test_action_runs_signs_and_gates():
    key = release.key_pair()[0].read_text()
    cell = "a cell; $(touch injected)"
    inputs = {"adapter": "unconfined", "cell": cell, "shard": "1/500", "folder": "all runs/1", "signing_key": key}
    assert use_action(**inputs, fail_on_verdict="false") == 0
    assert support.receipt("all runs/1")["options"]["cell"] == cell and not Path("injected").exists()
    rules = str(release.policy_file('keys = ["key.pub"]'))
    assert use_action(command="gate", folder="all runs", policy=rules) == 3
    assert "1 of 1 signed with a trusted key" in Path("summary.md").read_text()
    assert use_action(command="gate", folder="all runs", policy="none") == 3
    assert use_action(command="gate", folder="all runs") == 2
    assert use_action(command="gate", folder="all runs", policy=rules, profile="strict") == 2
    assert use_action(adapter="missing.toml", fail_on_verdict="false") == 2
