"""Does a team of agents beat the best single-agent use of the same budget?

The names here and in `moot.governance` are public. Every other module is internal. See docs/reference/python.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from moot.util.relaxed_gc import relaxed_gc as _relaxed_gc

if TYPE_CHECKING:
    from moot.api.result import Result
    from moot.api.running import load, run, run_async
    from moot.environments.tool_decorator import tool
    from moot.models.scripted import ScriptedModel
    from moot.protocols.protocol import protocol
    from moot.records.call import Message
    from moot.records.question import Question
    from moot.records.turn import Decision, Turn
    from moot.schema.study_spec import Study
    from moot.table.prompts import Prompt
    from moot.table.table import Table
    from moot.util.errors import MootError

__all__ = [
    "Decision",
    "Message",
    "MootError",
    "Prompt",
    "Question",
    "Result",
    "ScriptedModel",
    "Study",
    "Table",
    "Turn",
    "load",
    "protocol",
    "run",
    "run_async",
    "tool",
]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "Decision": "records.turn",
    "Message": "records.call",
    "MootError": "util.errors",
    "Prompt": "table.prompts",
    "Question": "records.question",
    "Result": "api.result",
    "ScriptedModel": "models.scripted",
    "Study": "schema.study_spec",
    "Table": "table.table",
    "Turn": "records.turn",
    "load": "api.running",
    "protocol": "protocols.protocol",
    "run": "api.running",
    "run_async": "api.running",
    "tool": "environments.tool_decorator",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'moot' has no attribute {name!r}")
        with _relaxed_gc():
            return getattr(import_module(f"moot.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
