"""From an arm's options to its program, and to the files that hold that program's code."""

from pathlib import Path

from moot.external.command import command_files, command_words
from moot.external.function import function_files, load_function
from moot.external.sources import contents, watched
from moot.models.identity import object_identity
from moot.protocols.protocol import Options
from moot.util.errors import MootError
from moot.util.hashing import fingerprint

_versioned: dict[Path, list[str]] = {}
"""What each file held when its program was last given a version. A server's first run may come days after that."""


def check_options(options: Options, agents: int, base: Path) -> None:
    if (options["command"] is None) == (options["function"] is None):
        raise MootError("external takes either `command: [python, team.py]` or `function: module:name`.")
    contents(program_files(options, base))


def program_files(options: Options, base: Path) -> list[Path]:
    if options["function"] is None:
        own = command_files(command_words(options["command"]), base)
    else:
        own = function_files(options["function"], load_function(options["function"], base), base)
    return [*own, *watched(options["watch"], base)]


def program_version(options: Options, base: Path) -> str:
    """Of contents alone, so that a study keeps its runs when its folder moves."""
    function, files = options["function"], program_files(options, base)
    _versioned.update({file: contents([file]) for file in files})
    held = sorted(digest for file in files for digest in _versioned[file])
    return fingerprint(held, object_identity(function) if callable(function) else "")


def as_versioned(file: Path) -> list[str]:
    return _versioned.get(file) or contents([file])
