"""Reads programming tasks: their hidden tests, and the few that agents may see. Nothing here runs any code."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import Any

from moot.tasks import column_names
from moot.tasks.cells import as_code, as_text, is_blank, parse_collection
from moot.tasks.draft import Draft, refuse
from moot.tasks.roles import Columns

_COMPLETION_QUESTION = "Complete this Python function."
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_RUN_TEST_CASE = """\
import unittest as _unittest
_result = _unittest.defaultTestLoader.loadTestsFromTestCase({name}).run(_unittest.TestResult())
assert _result.wasSuccessful(), [text for _, text in _result.errors + _result.failures][:1]"""

_RESULT = re.compile(r"\s*(?:#\s*)?(?:==>|==|=>|->|➞|=|should return|returns?|\n)\s*([^\n]+)")
# Errata: examples in HumanEval's docstrings that its own solutions fail. A right program must pass every public test.
_WRONG_EXAMPLES = {
    "assert abs(median([-10, 4, 6, 1000, 10, 20]) - 15.0) < 1e-6",
    "assert sort_array([1, 5, 2, 3, 4]) == [1, 2, 3, 4, 5]",
    "assert sort_array([-2, -3, -4, -5, -6]) == [-6, -5, -4, -3, -2]",
    "assert tri(1) == 3",
    "assert tri(4) == 3",
    'assert bf("Earth", "Mercury") == \'Venus\'',
}


def _parse_python(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _snippets(cell: Any) -> list[str]:
    value = parse_collection(cell)
    return [as_code(item) for item in (value if isinstance(value, list) else [value]) if not is_blank(item)]


def _defines(source: str, name: str) -> bool:
    return re.search(rf"^(?:async )?def {re.escape(name)}\(", source, re.MULTILINE) is not None


def read_program(draft: Draft, cells: dict[str, Any], columns: Columns) -> None:
    tests = [snippet for column in columns["tests"] for snippet in _snippets(cells.get(column))]
    refuse([] if tests else [draft], "a code task needs tests. Name their column in `columns: {tests: ...}`.")
    setup = [snippet for column in column_names.SETUP for snippet in _snippets(cells.get(column))]
    solution = "" if is_blank(draft.cell) else as_code(draft.cell)
    name = as_text(cells.get(columns.first("entry_point"))) or _find_entry_point(tests[0], solution)
    draft.entry_point, draft.starter = name, as_code(cells.get(columns.first("starter")))
    prompt = as_code(cells.get(columns.first("question")))
    if not draft.starter and name and _defines(prompt, name) and _parse_python(f"{prompt}\n"):
        draft.text, draft.starter = "", prompt
    draft.text = draft.text or (_COMPLETION_QUESTION if draft.starter else "")
    for position, test in enumerate(tests):
        if _defines(test, "check") and name != "check" and not re.search(r"^check\(", test, re.MULTILINE):
            refuse([] if name else [draft], "the tests define check(), so they need an `entry_point` column.")
            tests[position] = f"{test}\ncheck({name})"
        elif (tree := _parse_python(test)) is None:
            refuse([draft], "a test is not valid Python.")
        else:
            # Tests for pytest or unittest would pass every program if nothing called them.
            tests[position] += "".join(f"\n{call}" for call in _missing_calls(tree))
    if not any(tree is None or _runs_something(tree) for tree in map(_parse_python, tests)):
        refuse([draft], "the tests call and assert nothing, so every program would pass. Write them as asserts.")
    draft.tests = (*setup, *tests)
    draft.answer = (solution if not solution or _defines(solution, name) else draft.starter + solution).strip()
    if columns["public_tests"]:
        public = _snippets(cells.get(columns.first("public_tests")))
    elif columns["tests"] == ("test_list",):
        public = tests[:1]  # MBPP's task text does not name the function; its first assert does.
    else:
        public = [test for test in dict.fromkeys(_docstring_tests(draft.starter, name)) if test not in _WRONG_EXAMPLES]
    draft.public_tests = tuple("\n".join([*setup, test]) for test in public)


def _statements(tree: ast.Module) -> list[ast.stmt]:
    """The statements that run. Tests are not the main module, so a guard on that is left out."""
    return [node for node in tree.body if not (isinstance(node, ast.If) and "__name__ ==" in ast.unparse(node.test))]


def _runs_something(tree: ast.Module) -> bool:
    direct = (node for node in _statements(tree) if not isinstance(node, _DEFINITIONS))
    return any(isinstance(inner, ast.Call | ast.Assert | ast.Raise) for node in direct for inner in ast.walk(node))


def _test_functions(body: list[ast.stmt], parameters: int) -> list[str]:
    functions = [node for node in body if isinstance(node, ast.FunctionDef) and len(node.args.args) == parameters]
    return [node.name for node in functions if node.name.startswith("test")]


def _missing_calls(tree: ast.Module) -> Iterator[str]:
    """Yield a statement that runs each test function or class which the tests themselves never mention."""
    body = _statements(tree)
    used = {inner.id for node in body for inner in ast.walk(node) if isinstance(inner, ast.Name)}
    yield from (f"{name}()" for name in _test_functions(body, 0) if name not in used)
    for node in body:
        if isinstance(node, ast.ClassDef) and node.name not in used and (methods := _test_functions(node.body, 1)):
            if node.bases and ast.unparse(node.bases[0]) != "object":
                yield _RUN_TEST_CASE.format(name=node.name)
            else:
                yield from (f"{node.name}().{method}()" for method in methods)


def _find_entry_point(test: str, solution: str) -> str:
    """Return the name of the first function that the test calls and the reference solution defines."""
    return next((name for name in re.findall(r"\b(\w+) *\(", test) if re.search(rf"def {name} *\(", solution)), "")


def _parse_literal(source: str) -> tuple[Any] | None:
    """Return the Python literal in a one-item tuple, since it may itself be None. Return None if there is none."""
    for attempt in (source, source.partition("#")[0], source.rstrip(".,; ")):
        if (tree := _parse_python(attempt.strip())) and len(tree.body) == 1 and isinstance(tree.body[0], ast.Expr):
            try:
                value = ast.literal_eval(tree.body[0].value)
            except (ValueError, TypeError):
                continue
            if not (isinstance(value, tuple) and attempt.rstrip().endswith(",")):
                return (value,)
    return None


def _docstring_tests(starter: str, name: str) -> Iterator[str]:
    """Yield asserts for examples such as ">>> f(2)" above "4", or "f(2) => 4", if both sides are literals."""
    tree = _parse_python(starter)
    if tree is None or not name:
        return
    function = next((n for n in tree.body if isinstance(n, ast.FunctionDef) and n.name == name), None)
    text = (function and ast.get_docstring(function)) or ""
    for call in re.finditer(rf"(?<![\w(.]){re.escape(name)}(\([^\n]*)", text[:20_000]):
        for close in re.finditer(r"\)", call[1][:500]):
            arguments = call[1][1 : close.start()]
            if _parse_literal(f"[{arguments}]") is None:
                continue
            result = _RESULT.match(text, call.start(1) + close.end())
            if result and (expected := _parse_literal(result[1])):
                if isinstance(expected[0], float):
                    yield f"assert abs({name}({arguments}) - {expected[0]!r}) < 1e-6"
                elif not re.search(r"\d\.\d", repr(expected[0])):
                    yield f"assert {name}({arguments}) == {expected[0]!r}"
            break
