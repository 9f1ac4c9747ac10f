"""The bundled scenarios read as the specification, and use nothing that a user's own could not."""

import ast
import inspect

from sandproof import catalogue

DECIDING = {"untouched", "none_alive", "never", "at_most", "equal", "claim"}


def calls_a_deciding_check(node):
    return isinstance(node, ast.Attribute) and node.attr in DECIDING and ast.unparse(node.value) == "check"


def test_every_body_makes_its_own_deciding_check():
    bodies = {name: ast.parse(inspect.getsource(each.body)) for name, each in catalogue.load().items()}
    assert [name for name, body in bodies.items() if not any(map(calls_a_deciding_check, ast.walk(body)))] == []


def test_no_scenario_reaches_into_the_harness():
    reaching = [
        f"{path.name}:{node.lineno}"
        for path in catalogue.files()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and (node.attr in ("context", "is_control") or node.attr[0] == "_")
        if ast.unparse(node.value) != "self"
    ]
    assert reaching == []
