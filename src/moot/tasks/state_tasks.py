"""Reads the rows of tasks with state: a request, a setup, a scenario, and the right end state or actions."""

import json
from typing import Any

from moot.records.question import Action, Gold, Question, Setup, Task
from moot.tasks.cells import as_list, as_text, is_blank, parse_collection
from moot.tasks.draft import Draft, warn
from moot.tasks.formats.sheet import Row, quote_cell
from moot.tasks.roles import Columns
from moot.tasks.spec import Role, TaskSource
from moot.util.errors import MootError
from moot.util.hashing import fingerprint
from moot.util.text import replace_surrogates

_ARGUMENT_KEYS = ("arguments", "args", "kwargs")
_ACTION_FORM = 'a list of objects such as {"name": "refund", "arguments": {"id": "A1"}}, or [] if nothing should change'


def make_state_task(text: str, setup: Setup, gold: Gold, *, id: str = "", slice: str | None = None) -> Task:
    """A task with state. Every source of them builds its tasks with this."""
    hidden = (fingerprint(json.dumps(json.loads(setup.value), sort_keys=True), setup.scenario),)
    return Task(Question(id=id, kind="state", text=text, hidden=hidden), gold, slice, setup=setup)


def read_state(draft: Draft, row: Row, columns: Columns, source: TaskSource) -> None:
    """Fill in the draft's `with_state` from the row's own columns."""

    def cell(role: Role) -> Any:
        return row.cells.get(columns.first(role))

    def value(role: Role) -> Any:
        """The cell's value, or None if it is blank. An empty list or object is not blank here."""
        found = parse_collection(cell(role))
        if isinstance(found, str) and found.strip()[:1] in ("{", "["):
            raise MootError(f"{row.place}: `{role}` is not valid JSON: {quote_cell(found)}.")
        return found if isinstance(found, list | dict) or not is_blank(found) else None

    def as_json(role: Role, found: object) -> str:
        try:
            return replace_surrogates(json.dumps(found, ensure_ascii=False, allow_nan=False))
        except (TypeError, ValueError) as error:
            raise MootError(f"{row.place}: `{role}` is not valid JSON: {error}.") from None

    start, state, actions = value("setup"), value("state"), value("actions")
    if state is None and actions is None:
        raise MootError(f"{row.place}: the gold is missing. Give the right end `state`, or `actions`: {_ACTION_FORM}.")
    assert source.environment_name
    setup = Setup(
        environment=source.environment_name,
        value=as_json("setup", {} if start is None else start),
        scenario=as_text(cell("scenario")),
    )
    gold = Gold(
        "",
        state="" if state is None else as_json("state", state),
        actions=None if actions is None else _read_actions(json.loads(as_json("actions", actions)), row.place),
        must_say=tuple(filter(None, map(as_text, as_list(cell("must_say"), "\n|;")))),
    )
    draft.with_state = make_state_task(draft.text, setup, gold)


def warn_of_blank_scenarios(drafts: list[Draft], warnings: list[str]) -> None:
    blank = [
        draft for draft in drafts if draft.with_state and draft.with_state.setup and not draft.with_state.setup.scenario
    ]
    if len(blank) < len(drafts):
        warn(blank, "other tasks have a scenario and this has none, so no user will answer the agent.", warnings)


def _read_actions(given: Any, place: str) -> tuple[Action, ...]:
    actions = []
    for number, item in enumerate(given if isinstance(given, list) else [given], 1):
        fields = item if isinstance(item, dict) else {}
        # Arguments that stand beside the name would be lost.
        is_flat = len(fields) > 1 and fields.keys().isdisjoint(_ARGUMENT_KEYS)
        arguments = parse_collection(next((fields[key] for key in _ARGUMENT_KEYS if key in fields), {}))
        if is_flat or not isinstance(fields.get("name"), str) or not isinstance(arguments or {}, dict):
            raise MootError(
                f"{place}: action {number} is {quote_cell(as_text(item))}. `actions` should be {_ACTION_FORM}."
            )
        actions.append(Action(fields["name"], arguments or {}))
    return tuple(actions)
