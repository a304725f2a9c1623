"""A copy of moot that behaves the same, although none of its source files is the same."""

import re
import shutil

ONE_MORE_PROTOCOL = '''

import moot as _moot

_ECHO = _moot.Prompt("echo.again", "Say it again. {format}")


@_moot.protocol(name="echo")
async def _echo(table):
    """The first agent says its answer again."""
    return await table.revise((await table.open())[0], _ECHO)
'''


def edited_copy(package, copy):
    shutil.copytree(package, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for file in copy.rglob("*.py"):
        source = _with_another_docstring(file.read_text(encoding="utf-8"))
        source += ONE_MORE_PROTOCOL if file == copy / "__init__.py" else ""
        file.write_text(f"# This line moves all the others.\n{source}\n# This line is new too.\n", encoding="utf-8")
    return copy


def _with_another_docstring(source):
    return '"""This docstring has changed."""\n' + re.sub(r'(?s)\Ar?""".*?"""\n', "", source)
