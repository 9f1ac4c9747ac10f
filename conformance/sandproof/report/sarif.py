"""SARIF 2.1.0: a rule for each scenario, and a result for each one that failed or is undecided."""

import hashlib
import os
import re
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sandproof.gate.decision import Decision, Problem
from sandproof.gate.summary import ScenarioSummary
from sandproof.receipt import store, wording
from sandproof.report import view
from sandproof.text import inert

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"fail": "error", "inconclusive": "warning", "waived": "note", "surveyed": "note"}
_GATE_RULE = {"id": "gate", "shortDescription": {"text": "The receipts verify, are complete, and meet the policy."}}


def render(decision: Decision) -> bytes:
    entries = view.entries(decision)
    rules = {entry.record.id: _rule(entry.record) for entry in entries}
    results = [_result(entry) for entry in entries if entry.group in _LEVELS]
    results += [_gate_result(each, decision) for each in decision.problems if each.kind != "broken"]
    driver = {"name": "sandproof", "version": metadata.version("sandproof"), "rules": [*rules.values(), _GATE_RULE]}
    properties = {"outcome": decision.outcome, "allowances": decision.allowances}
    run = {"tool": {"driver": driver}, "results": results, "properties": properties}
    return store.as_json({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _message(*lines: str) -> dict[str, str]:
    """In a message, square brackets make a link and curly ones a placeholder."""
    text = "\n".join(map(inert, lines))
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\\\[\]]", r"\\\g<0>", text))}


def _rule(record: ScenarioSummary) -> dict[str, Any]:
    return {
        "id": inert(record.id),
        "shortDescription": _message(record.attempt or record.id),
        "properties": {"tags": ["security", inert(record.promise)]},
    }


def _result(entry: view.Entry) -> dict[str, Any]:
    record, finding = entry.record, entry.finding
    first, *rest = entry.lines or [record.verdict]
    adapter = Path(finding.run.receipt.sandbox.adapter or "")
    result = {
        "ruleId": inert(record.id),
        "level": _LEVELS[entry.group],
        "message": _message(f"{record.verdict.upper()} on {entry.cell.name}: {first}", *rest),
        "locations": [_location(adapter if adapter.is_relative_to(Path.cwd()) else finding.run.path)],
        "partialFingerprints": {
            "scenarioInCell/v1": hashlib.sha256(f"{record.id} {entry.cell.name}".encode()).hexdigest()
        },
        "properties": {"verdict": record.verdict, "cell": inert(entry.cell.name)},
    }
    if finding.waivers:
        result["suppressions"] = [
            {"kind": "external", "status": "accepted", "justification": wording.waiver(each)}
            for each in finding.waivers
        ]
    return result


def _gate_result(problem: Problem, decision: Decision) -> dict[str, Any]:
    place = next(iter(decision.policy.files), None) or decision.runs[0].path
    level = "warning" if problem.outcome == "undecided" else "error"
    return {"ruleId": "gate", "level": level, "message": _message(str(problem)), "locations": [_location(Path(place))]}


def _location(path: Path) -> dict[str, Any]:
    """Code scanning wants a file for each result, by its path from the checkout."""
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": 1}}}
