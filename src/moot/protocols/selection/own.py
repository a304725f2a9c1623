"""A user's own selector: `function(table, turns)`, which returns a turn, a decision, or None to abstain."""

import inspect
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from moot.models.errors import TransportFailure
from moot.protocols.selection.candidates import decided
from moot.records.stops import StudyStopped
from moot.records.turn import Decision, Turn
from moot.table.table import Table
from moot.tools.functions import UserFunction
from moot.util.errors import MootError


class OwnSelector:
    def __init__(self, given: object, base: Path) -> None:
        self.user = UserFunction(given, base, "selector")
        self.user.must_take("table", "turns")
        # The colon keeps it apart from every built-in name.
        self.name = given if isinstance(given, str) else f"python:{self.user.name}"

    async def __call__(self, table: Table, turns: Sequence[Turn]) -> Decision:
        if len(turns) <= 1:
            return decided(self.name, turns, next((turn for turn in turns if turn.role == "answer"), None))
        place = f"The selector {self.name}, on task {table.question.id!r},"
        try:
            said = self.user.function(table, list(turns))
            said = await said if inspect.isawaitable(said) else said
        except (MootError, StudyStopped, TransportFailure):
            raise
        except Exception as error:
            raise MootError(f"{place} raised {type(error).__name__}: {error}") from error
        if said is None or isinstance(said, Turn):
            said = decided(self.name, turns, said, "" if said else "abstained")
        if not isinstance(said, Decision):
            raise MootError(f"{place} returned {said!r:.80}. It should return one of the turns, or None to abstain.")
        if said.turn is not None and not any(turn.id == said.turn and turn.role == "answer" for turn in table.turns):
            raise MootError(f"{place} chose turn {said.turn!r}, which is not an answer given at this table.")
        return replace(said, selector=self.name, candidates=tuple(turn.id for turn in turns))
