"""What every format is read into: rows that hold the tasks, and who said what on each."""

from typing import Any

from msgspec import Struct

from moot.records.call import Finish, Message, Usage
from moot.tasks.cells import as_code, as_whole, is_blank
from moot.tasks.formats.sheet import Row, quoted
from moot.util.errors import MootError

UNKNOWN_MODEL = "unknown"
UNKNOWN_USAGE = Usage(1, None, None, None, None, None)

_FINISHES: dict[str, Finish] = {
    "stop": "stop", "end_turn": "stop", "stop_sequence": "stop", "length": "length", "max_tokens": "length",
    "model_length": "length", "tool_calls": "tool_calls", "content_filter": "refusal", "refusal": "refusal",
    "overflow": "overflow",
}  # fmt: skip


class Said(Struct, kw_only=True):
    """A turn as the file has it."""

    agent: int | None
    round: int
    text: str
    role: str = "answer"
    saw: tuple[int, ...] = ()
    """Positions of earlier turns in the run."""
    model: str = UNKNOWN_MODEL
    usage: Usage = UNKNOWN_USAGE
    finish: Finish = "unknown"
    seconds: float = 0.0
    prompt: tuple[Message, ...] = ()
    label: bool | None = None
    """Whether the file's own grader found it right."""


class Run(Struct, kw_only=True):
    """One arm on one task."""

    arm: str
    task: int
    """The position of its task's row."""
    turns: list[Said]
    finalists: tuple[int, ...] = ()
    """The turns whose vote is the final answer. By default, each agent's last answer."""
    failure: str = ""
    """Why the run is missing."""

    @property
    def agents(self) -> list[int]:
        return sorted({turn.agent for turn in self.turns if turn.agent is not None})

    @property
    def independent(self) -> bool:
        """Whether every agent worked alone, and the final answer is their vote."""
        if any(turn.agent is None for turn in self.turns) or (self.finalists and len(self.agents) > 1):
            return False
        return all(self.turns[seen].agent == turn.agent for turn in self.turns for seen in turn.saw)


class Transcript(Struct, kw_only=True):
    file: str
    format: str
    protocol: str = "imported"
    """What to call a team's protocol, which few files name."""
    rows: list[Row] = []
    delimiter: str = ""
    """Of a CSV file, for what it says of the decimal mark."""
    runs: list[Run] = []
    """Several of one arm on one task are repeats."""
    warnings: list[str] = []


def reply_text(value: object, place: str) -> str:
    """A reply given as text, or as a list of parts of which only the text was spoken."""
    if isinstance(value, list) and all(isinstance(part, dict) and "type" in part for part in value):
        return "\n".join(reply_text(part.get("text"), place) for part in value if part["type"] == "text")
    if value is None or isinstance(value, list | dict):
        raise MootError(f"{place}: a reply should be text, not {'null' if value is None else quoted(value)}.")
    return as_code(value)


def count(value: object, what: str, place: str) -> int | None:
    if is_blank(value):
        return None
    text = as_whole(value)
    if not (text.isascii() and text.isdecimal() and len(text) < 16):
        raise MootError(f"{place}: `{what}` should be a whole number from 0, not {quoted(value)}.")
    return int(text)


def usage_in(cells: dict[str, Any], place: str) -> Usage:
    """One call's tokens, under moot's names or OpenAI's, beside the reply or in its `usage`."""
    given = cells | cells["usage"] if isinstance(cells.get("usage"), dict) else cells

    def tokens(*names: str) -> int | None:
        return next((found for name in names if (found := count(given.get(name), name, place)) is not None), None)

    read, written = tokens("input_tokens", "prompt_tokens"), tokens("output_tokens", "completion_tokens")
    return Usage(1, read, written, tokens("reasoning_tokens"), None, None)


def finish_of(reason: object) -> Finish:
    return _FINISHES.get(str(reason).lower(), "unknown")
