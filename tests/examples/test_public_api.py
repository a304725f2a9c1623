"""The examples are what users copy, so they may use only what is promised to last."""

import ast
from pathlib import Path

import pytest

import moot
import moot.governance

EXAMPLES = Path(__file__).parents[2] / "examples"
PUBLIC = {
    "moot",
    "moot.governance",
    *(f"{package.__name__}.{name}" for package in (moot, moot.governance) for name in package.__all__),
}


def _own(node):
    return isinstance(node.value, ast.Name) and node.value.id in ("self", "cls")


def internals(code):
    nodes = list(ast.walk(ast.parse(code)))
    imports = [alias for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    used = [alias.name for alias in imports]
    bound = {
        alias.asname or "moot": alias.name if alias.asname else "moot" for alias in imports if alias.name in PUBLIC
    }
    private = []
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and not node.level:
            used += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            used += [argument.value for argument in node.args if isinstance(argument, ast.Constant)]
        elif isinstance(node, ast.Attribute):
            root, _, rest = ast.unparse(node).partition(".")
            used += [f"{bound[root]}.{rest}"] if root in bound else []
            private += [node.attr] if node.attr[0] == "_" and node.attr[-2:] != "__" and not _own(node) else []
    return {name for name in used if name.split(".")[0] == "moot" and name not in PUBLIC} | set(private)


@pytest.mark.parametrize("file", sorted(EXAMPLES.rglob("*.py")), ids=lambda file: str(file.relative_to(EXAMPLES)))
def test_an_example_uses_the_public_api_alone(file):
    assert internals(file.read_text("utf-8")) == set()


@pytest.mark.parametrize(
    "code",
    [
        "from moot.governance.state.log import Log",
        "from moot import store",
        "import moot.store.store",
        "import moot as m\nm.records.errors",
        "importlib.import_module('moot.table')",
        "case._board()",
    ],
)
def test_a_reach_into_the_internals_is_found(code):
    assert internals(code)
