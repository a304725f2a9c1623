"""Reads a study file: decodes it, parses its YAML and validates the result."""

from pathlib import Path
from typing import Any

from moot.schema.source_location import StudyError, StudySource
from moot.schema.study_spec import Study, with_source
from moot.schema.validation_errors import validate
from moot.tasks.formats.encoding import decode
from moot.util.errors import MootError
from moot.util.io import log_stderr
from moot.util.text import replace_surrogates

SUFFIXES = (".yaml", ".yml")
_MAX_BYTES = 5_000_000
_MAX_VALUES = 200_000


def read_study(file: Path) -> Study:
    tree = _parse(file)
    source = StudySource(file.resolve().parent, file, tree)
    if not isinstance(tree, dict):
        raise source.error((), "a study needs `tasks`, `models` and `arms`. `moot init` writes one to start from.")
    try:
        values = _to_builtins(tree, [_MAX_VALUES])
    except RecursionError:
        raise source.error((), "the file nests too deeply, or its aliases expand too far.") from None
    return validate_study(values, source)


def validate_study(values: Any, source: StudySource) -> Study:
    return with_source(validate(Study, values, source), source)


def default_folder(file: Path) -> Path:
    return file.with_suffix(".moot")


def _read_text(file: Path) -> str:
    try:
        with file.open("rb") as opened:
            data = opened.read(_MAX_BYTES + 1)
    except OSError as error:
        raise MootError(f"Cannot read the study file {file}: {error.strerror}.") from error
    if len(data) > _MAX_BYTES:
        raise MootError(f"{file} is over {_MAX_BYTES // 1_000_000} MB. Keep the tasks in a file of their own.")
    warnings: list[str] = []
    try:
        text = decode(data, str(file), None, warnings, fix="save it as UTF-8")
    except MootError as error:
        raise StudyError(str(error)) from None
    for warning in warnings:
        log_stderr(f"Warning: {warning}")
    return text


def _parse(file: Path) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import MarkedYAMLError, YAMLError

    text = _read_text(file)
    try:
        return YAML().load(text)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = " ".join(str(error.problem or error.context).split())
        if "duplicate key" in problem:
            # The rest of the message repeats the values, which may be long or secret.
            problem = problem.partition(" with value")[0]
        elif "'\\t'" in problem:
            problem = "indent with spaces, not tabs"
        elif "mapping values" in problem:
            problem += "; check the indentation, and put text that holds ': ' in quotes"
        elif error.context_mark and error.context and error.context_mark.line != mark.line:
            problem += f" ({error.context} that starts on line {error.context_mark.line + 1})"
        raise StudyError(f"{file}, line {mark.line + 1}: this is not valid YAML: {problem}.") from None
    except (YAMLError, RecursionError, ValueError) as error:
        raise StudyError(f"{file}: this is not valid YAML: {' '.join(str(error).split())}.") from None


def _to_builtins(node: Any, remaining: list[int]) -> Any:
    """Convert the YAML tree to built-in types. `remaining` counts values down, so aliases cannot expand without end."""
    from ruamel.yaml.scalarbool import ScalarBoolean

    remaining[0] -= 1
    if remaining[0] < 0:
        raise RecursionError
    if isinstance(node, dict):
        return {str(key): _to_builtins(value, remaining) for key, value in node.items()}
    if isinstance(node, list):
        return [_to_builtins(value, remaining) for value in node]
    if isinstance(node, bool | ScalarBoolean):
        return bool(node)
    if isinstance(node, int | float):
        return int(node) if isinstance(node, int) else float(node)
    return None if node is None else replace_surrogates(str(node))
