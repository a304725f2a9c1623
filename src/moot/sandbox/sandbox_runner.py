"""What runs inside the sandbox. It is sent as source, so it may import only the standard library.

It reads a job from standard input, and reports each step as a line of JSON on standard error. The program's own
output, of both streams, goes to standard output.
"""

import ast
import json
import linecache
import os
import random
import re
import site
import sys
import textwrap
import traceback
import types
from contextlib import suppress
from typing import Any


def limit(seconds: int, memory: int, disk: int) -> None:
    if sys.platform == "win32":
        return
    import resource

    limits = {
        "CPU": (seconds, seconds + 1),
        "AS": (memory, memory),
        "FSIZE": (disk, disk),
        "NOFILE": (64, 64),
        "CORE": (0, 0),
    }
    for name, values in limits.items():
        with suppress(ValueError, OSError):  # macOS has no limit on address space; a stricter limit may be in force.
            resource.setrlimit(getattr(resource, "RLIMIT_" + name), values)


def compiles(source: str) -> bool:
    try:
        compile(source, "program", "exec")
    except (SyntaxError, ValueError):
        return False
    return True


def program_parts(starter: str, answer: str, entry_point: str) -> list[str]:
    """A whole program runs after the starter, whose imports and helpers it may use. A bare body continues it."""
    if not starter.strip():
        return [textwrap.dedent(answer)]
    starter = starter if starter.endswith("\n") else starter + "\n"
    whole = textwrap.dedent(answer)
    if compiles(whole) and (
        re.search(rf"(?m)^(?:(?:async def|def|class) +{re.escape(entry_point)}\b|{re.escape(entry_point)} ?=)", whole)
        if entry_point
        else answer == whole
    ):
        heads = (starter, starter + "    pass", starter + "        pass")
        return [next(filter(compiles, heads), ""), whole]
    bodies = [textwrap.indent(answer, "    "), "    " + answer] if answer[:1] not in " \t" else []
    indented = textwrap.indent(whole, "    ")
    return [
        next((starter + body for body in (answer, *bodies, indented) if compiles(starter + body)), starter + answer)
    ]


def run(source: str, name: str, namespace: dict[str, Any], echo: bool = False) -> None:
    linecache.cache[name] = (len(source), None, source.splitlines(True), name)
    tree = ast.parse(source, name)
    last = tree.body[-1] if tree.body else None
    if echo and isinstance(last, ast.Expr):
        tree.body.pop()
    exec(compile(tree, name, "exec"), namespace)
    if echo and isinstance(last, ast.Expr):
        sys.displayhook(eval(compile(ast.Expression(last.value), name, "eval"), namespace))


def describe(error: BaseException, namespace: dict[str, Any]) -> tuple[str, str]:
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, AssertionError) and frames[-1].filename == "test":
        return "wrong output", returned(frames[-1].line or "", namespace) if namespace else ""
    message = traceback.format_exception_only(type(error), error)[-1].strip()[:300]
    return "out of memory" if isinstance(error, MemoryError) else "exception", message


def returned(assertion: str, namespace: dict[str, Any]) -> str:
    """What the left side of a failed comparison came to."""
    try:
        left = ast.parse(assertion).body[0].test.left  # type: ignore[attr-defined]
        return "got " + repr(eval(compile(ast.Expression(left), "test", "eval"), namespace))[:200]
    except Exception:
        return ""


def main() -> None:
    job = json.loads(sys.stdin.buffer.read())
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    reports = os.fdopen(os.dup(2), "w")
    os.dup2(1, 2)
    encode, mark = json.dumps, job.pop("mark")

    def report(result: str, message: str = "") -> None:
        with suppress(Exception):
            sys.stdout.flush()
        reports.write("\n" + mark + encode([result, message]) + "\n")
        reports.flush()

    def step(sources: list[str], name: str) -> bool:
        try:
            for source in sources:
                run(source, name, module.__dict__, job["script"])
        except BaseException as error:
            if not (job["script"] and isinstance(error, SystemExit) and not error.code):
                report(*describe(error, module.__dict__ if job["explain"] else {}))
                return False
        report("passed")
        return True

    limit(*job["limits"])
    random.seed(0)
    # Under any other name, a demonstration behind `if __name__ == "__main__"` does not run.
    module = types.ModuleType("__main__" if job["script"] else "program")
    sys.modules["program"] = module
    report("started")
    if step(program_parts(job["starter"], job["program"], job["entry_point"]), "program"):
        for test in job["tests"]:
            if not step([test], "test") and not job["explain"]:
                break
    os._exit(0)  # Threads that the program left running must not hold up the result.


if __name__ == "__main__":
    site.setquit()  # Without site-packages, exit() would not be defined.
    main()
