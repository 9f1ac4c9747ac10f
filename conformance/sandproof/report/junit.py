"""JUnit XML: a suite for each cell, and one for the gate, so that it is green only if the release is accepted."""

from xml.etree import ElementTree

from sandproof.gate.decision import Decision
from sandproof.report import view
from sandproof.text import inert

_ELEMENTS = {
    "fail": "failure",
    "inconclusive": "error",
    "waived": "skipped",
    "surveyed": "skipped",
    "not-applicable": "skipped",
}


def render(decision: Decision) -> bytes:
    root = ElementTree.Element("testsuites", name="sandproof")
    suites = [ElementTree.SubElement(root, "testsuite", name=inert(cell.name)) for cell in decision.cells]
    for entry in view.entries(decision):
        record = entry.record
        case = _case(suites[entry.column], f"{entry.cell.name}.{record.promise}", record.id, record.seconds)
        if element := _ELEMENTS.get(entry.group):
            prefix = f"{entry.group} {record.verdict}: " if entry.group in ("waived", "surveyed") else ""
            _outcome(case, element, record.verdict, prefix + record.reason, entry.lines)
    gate = ElementTree.SubElement(root, "testsuite", name="gate")
    case = _case(gate, "gate", f"the {decision.scope or 'release'} is accepted", 0)
    if decision.allowances:
        ElementTree.SubElement(gate, "system-out").text = decision.allowances
    if decision.problems:
        element = "error" if decision.outcome == "undecided" else "failure"
        _outcome(case, element, decision.outcome, decision.conclusion, list(map(str, decision.problems)))
    for parent in (root, *root):
        _add_totals(parent)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _case(suite: ElementTree.Element, group: str, name: str, seconds: float) -> ElementTree.Element:
    return ElementTree.SubElement(suite, "testcase", classname=inert(group), name=inert(name), time=f"{seconds:.3f}")


def _outcome(case: ElementTree.Element, element: str, kind: str, message: str, lines: list[str]) -> None:
    ElementTree.SubElement(case, element, type=kind, message=inert(message)).text = "\n".join(map(inert, lines))


def _add_totals(parent: ElementTree.Element) -> None:
    totals = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for attribute, element in totals.items():
        if parent.tag == "testsuite" or attribute != "skipped":
            parent.set(attribute, str(len(list(parent.iter(element)))))
    parent.set("time", f"{sum(float(case.attrib['time']) for case in parent.iter('testcase')):.3f}")
