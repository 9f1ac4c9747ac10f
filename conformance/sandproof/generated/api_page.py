"""The reference page of the Python API. It is read from the source, so that it is the same on every Python."""

import ast
import importlib
import inspect
import pkgutil
from collections.abc import Iterator
from types import ModuleType

import sandproof
import sandproof.testing

_INTRODUCTION = """\
# The Python API

`make generated` writes this page from the source. [Writing a scenario](scenarios.md) shows how the parts fit.
The bundled scenarios use nothing but these names, so yours can do all that they do.
"""


def render() -> str:
    inner = sorted(each.name for each in pkgutil.iter_modules(sandproof.testing.__path__) if each.name[0] != "_")
    modules = [sandproof, *(importlib.import_module(f"sandproof.testing.{name}") for name in inner)]
    return "\n".join([_INTRODUCTION, *map(_section, modules)])


def _section(module: ModuleType) -> str:
    values, definitions = [], []
    for name in getattr(module, "__all__", None) or _defined_in(module):
        value = getattr(module, name)
        if (inspect.isclass(value) or inspect.isfunction(inspect.unwrap(value))) and value.__name__ == name:
            definitions.append("\n".join(_stub(_definition(value), value)))
        else:
            values.append(f"`{name}`")
    parts = [f"## {module.__name__}", inspect.getdoc(module)]
    parts += [f"Values: {', '.join(values)}."] if values else []
    parts += ["```python\n" + "\n\n".join(definitions) + "\n```"] if definitions else []
    return "\n\n".join(map(str, parts)) + "\n"


def _defined_in(module: ModuleType) -> list[str]:
    names = []
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.ImportFrom):
            names += [each.name for each in node.names if each.asname == each.name]  # re-exported
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            names += [each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name)]
    return [name for name in names if name[0] != "_"]


def _definition(value: type) -> ast.stmt:
    return ast.parse(inspect.getsource(value)).body[0]


def _stub(node: ast.stmt, value: type | None = None) -> Iterator[str]:
    if isinstance(node, ast.AnnAssign) and ast.unparse(node.target)[0] != "_":
        yield ast.unparse(node)
    elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0])[0] != "_":
        yield ast.unparse(node.targets[0])
    elif isinstance(node, ast.FunctionDef) and (node.name[0] != "_" or node.name == "__init__"):
        yield from ("@property" for each in node.decorator_list if "property" in ast.unparse(each))
        yield f"def {node.name}({ast.unparse(node.args)}) -> {ast.unparse(node.returns or ast.Constant(None))}:"
        yield from _indented(_docstring(node) or ["..."])
    elif isinstance(node, ast.ClassDef) and value:
        yield f"class {node.name}:"
        ours = [each for each in reversed(value.__mro__) if each.__module__.startswith("sandproof.")]
        bodies = (member for each in ours for member in getattr(_definition(each), "body", []))
        members = {getattr(member, "name", member): member for member in bodies}
        yield from _indented([*_docstring(node), *(line for each in members.values() for line in _stub(each))])


def _docstring(node: ast.FunctionDef | ast.ClassDef) -> list[str]:
    return f'"""{text}"""'.splitlines() if (text := ast.get_docstring(node)) else []


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}".rstrip() for line in lines]
