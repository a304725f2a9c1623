"""Finding the selector that an arm asks for: a built-in by its name, or a user's function."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from moot.grading.kinds import is_votable
from moot.models.errors import TransportFailure
from moot.protocols.selection.candidates import make_decision
from moot.protocols.selection.judge import CHOOSE, judge
from moot.protocols.selection.plurality import plurality
from moot.protocols.selection.synthesis import COMBINE, synthesis
from moot.protocols.selection.verifier import UserVerifier, by_public_tests, require_public_tests
from moot.protocols.selection.weighted import RATE, weighted
from moot.records.question import Question
from moot.records.stops import StudyStopped
from moot.records.turn import Decision, Turn
from moot.table.prompts import Prompt
from moot.table.table import SelectorFunction, Table
from moot.tools.user_function import UserFunction
from moot.util.errors import MootError, did_you_mean


@dataclass(frozen=True)
class Selector:
    name: str
    """`auto` and `plurality` count votes wherever they can, so a team that uses them needs no extra baseline."""
    choose: SelectorFunction
    version: str = ""
    """A hash of a user's selector code. Empty for a built-in."""
    check: Callable[[Sequence[Question]], None] = lambda questions: None
    """Raises MootError if the selector cannot work on these tasks."""
    prompts: Sequence[Prompt] = ()
    """The prompts that a built-in selector may use."""


def auto_selector(question: Question) -> str:
    return "plurality" if is_votable(question) else "verifier" if question.public_tests else "judge"


async def auto(table: Table, turns: Sequence[Turn]) -> Decision:
    choose = {"plurality": plurality, "verifier": by_public_tests, "judge": judge}[auto_selector(table.question)]
    return await choose(table, turns)


BUILTIN_SELECTORS = {
    selector.name: selector
    for selector in (
        Selector("auto", auto, prompts=[CHOOSE]),
        Selector("plurality", plurality),
        Selector("weighted", weighted, prompts=[RATE]),
        Selector("judge", judge, prompts=[CHOOSE]),
        Selector("synthesis", synthesis, prompts=[COMBINE]),
        Selector("verifier", by_public_tests, check=require_public_tests),
    )
}


class UserSelector:
    """A user's `function(table, turns)`, which returns a turn, a decision, or None to abstain."""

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


def find_selector(value: object, base: Path) -> Selector:
    """The selector that an arm's `selector:` names."""
    if isinstance(value, Selector):
        return value
    if isinstance(value, Mapping):
        if set(value) != {"verifier"}:
            raise MootError("A selector that is a mapping should look like {verifier: module:name}.")
        verifier = UserVerifier(value["verifier"], base)
        return Selector(f"verifier:{verifier.user.name}", verifier, verifier.user.version)
    if callable(value) or (isinstance(value, str) and ":" in value):
        selector = UserSelector(value, base)
        return Selector(selector.name, selector, selector.user.version)
    if not isinstance(value, str) or value not in BUILTIN_SELECTORS:
        raise MootError(f"There is no selector {value!r}. {did_you_mean(str(value), BUILTIN_SELECTORS)}")
    return BUILTIN_SELECTORS[value]
