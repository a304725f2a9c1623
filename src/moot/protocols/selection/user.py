"""A user's selector: `function(table, turns)`, which returns a turn, a decision, or None to abstain."""

import inspect
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from moot.models.errors import TransportFailure
from moot.protocols.selection.candidates import make_decision
from moot.records.stops import StudyStopped
from moot.records.turn import Decision, Turn
from moot.table.table import Table
from moot.tools.user_function import UserFunction
from moot.util.errors import MootError


class UserSelector:
    def __init__(self, spec: object, base: Path) -> None:
        self.user = UserFunction(spec, base, "selector")
        self.user.check_signature("table", "turns")
        # The colon keeps it apart from every built-in name.
        self.name = spec if isinstance(spec, str) else f"python:{self.user.name}"

    async def __call__(self, table: Table, turns: Sequence[Turn]) -> Decision:
        if len(turns) <= 1:
            return make_decision(self.name, turns, next((turn for turn in turns if turn.role == "answer"), None))
        place = f"The selector {self.name}, on task {table.question.id!r},"
        try:
            result = self.user.function(table, list(turns))
            result = await result if inspect.isawaitable(result) else result
        except (MootError, StudyStopped, TransportFailure):
            raise
        except Exception as error:
            raise MootError(f"{place} raised {type(error).__name__}: {error}") from error
        if result is None or isinstance(result, Turn):
            result = make_decision(self.name, turns, result, "" if result else "abstained")
        if not isinstance(result, Decision):
            raise MootError(f"{place} returned {result!r:.80}. It should return one of the turns, or None to abstain.")
        answers = [turn.id for turn in table.turns if turn.role == "answer"]
        if result.turn is not None and result.turn not in answers:
            raise MootError(f"{place} chose turn {result.turn!r}, which is not an answer given at this table.")
        return replace(result, selector=self.name, candidates=tuple(turn.id for turn in turns))
