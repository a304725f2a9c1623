"""Decides what each column of a transcript holds, from `--column`, its name or its content."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from moot.importing.columns import TURN_ROLES, Roles, format_flags, unclear_layout
from moot.importing.paths import look_up, walk
from moot.importing.tables import plain
from moot.importing.tables.conversations import (
    TEXT_KEYS,
    count_calls,
    first_question,
    is_conversation,
    is_dialogue,
    is_prompt,
    split_calls,
)
from moot.importing.tables.guesses import EXTRACTED, UNKNOWN, guess_column, guess_workflow
from moot.importing.transcript import parse_verdict
from moot.importing.usage import count_role
from moot.tasks import column_names
from moot.tasks.cells import as_identifier, as_text, fold_text, is_blank, parse_collection
from moot.tasks.column_names import name_words
from moot.tasks.formats.sheet import Sheet, is_one_of, join_first
from moot.tasks.prose import holds_sentences

REPLIES = (
    "responses", "samples", "replies", "completions", "generations", "outputs", "response", "reply", "generated_text",
    "completion", "generation", "model_output", "output", "model_outputs", "model_response", "model_responses",
    "generated_answer", "generated_answers", "llm_output", "llm_response", "raw_response", "raw_output",
    "model_answer", "prediction", "predictions",
)  # fmt: skip
LABELS = ("is_correct", "correct", "score", "scores")
COLUMNS = (*plain.COLUMNS, *REPLIES, *(n for group in column_names.BY_ROLE.values() for n in group if "." not in n))

_QUESTIONS = ("question", "problem", "question_text", "problem_text", "query")
_FINALS = ("final_response", "final_output", "team_answer", "consensus", "final_answer")
_DOUBTFUL_GOLDS = ("final_answer", "answer")
"""Names that a transcript may give to the gold, or to the model's answer."""
_SURE_GOLDS = ("gt", "gt_answer", "gold_label", "true_label", "golden_answer")
_SIDE_CALLS = re.compile(r"summar|critique|feedback|reflection", re.IGNORECASE)
"""Names of columns that hold the text of calls made beside the replies. Their role is `side_calls`."""
_SETS_ROWS_APART = {
    "arm": {"arm", "method", "protocol", "condition", "strategy", "setting", "variant", "architecture", "approach"}
    | {"system", "design", "pipeline"},
    "round": {"round", "turn", "step", "stage", "phase"},
}
_AGENTS = ("agent_id", "agent_name", "speaker", "sender", "name", "role")
_BOOLEANS = {"true", "false", "0", "1", "yes", "no"}
_CHATS = {"chat", "conversation", "conversations", "dialogue", "messages", "role", "speaker", "sender", "responses"}
STAGES = {
    "agent", "agents", "round", "rounds", "turns", "stage", "stages", "debate", "discussion", "history", "trajectory",
    "transcript", "solutions", "reviews", "critiques", "revisions", "solver", "judge", "critic", "attempts",
}  # fmt: skip
_SAMPLED_ROWS = 200
GRADERS = {"judge", "grader"}


class RoleFinder:
    """Gives roles to a sheet's columns, one at a time. The roles that `--column` names are never changed."""

    def __init__(self, sheet: Sheet, named: Roles) -> None:
        self.sheet, self.roles = sheet, dict(named)

    def cells(self, column: str) -> list[Any]:
        found = (look_up(row.cells, column) for row in self.sheet.rows[:_SAMPLED_ROWS])
        return [cell for cell in found if not is_blank(cell)]

    def free(self, names: Iterable[str] | None = None) -> list[str]:
        """Return the columns that have no role yet, in the order of `names` if they are given."""
        taken = {column for columns in self.roles.values() for column in columns}
        columns = [column for column in self.sheet.columns if column not in taken]
        return columns if names is None else [c for name in names for c in columns if is_one_of(c, [name])]

    def assign(self, role: str, columns: Sequence[str]) -> None:
        if columns:
            self.roles.setdefault(role, tuple(columns))

    def holds_conversations(self, column: str) -> bool:
        cells = [parse_collection(cell) for cell in self.cells(column)]
        return any(is_conversation(cell) and not is_prompt(cell) for cell in cells)

    def find_reply(self) -> None:
        if "reply" in self.roles:
            return
        task_columns = [name for group in column_names.BY_ROLE.values() for name in group if name not in REPLIES]
        others = [column for column in self.free() if not is_one_of(column, task_columns)]
        usual = sorted(self.free(REPLIES), key=lambda column: not self.cells(column))
        if self.roles.keys() & {"agent", "round", "arm"} and "reply" in usual:
            self.assign("reply", ["reply"])
            return
        chats = [column for column in others if self.holds_conversations(column)] if "round" not in self.roles else []
        chats = [column for column in chats if self.is_about_turns(column)]
        if usual and usual[0] not in chats:
            # A chat may be only the prompt of a reply, or that of one sample of a pool.
            chats = [column for column in chats if self.most_replies(column) > self.most_replies(usual[0])]
            # A grader's lists of strengths and faults have the shape of agents' rounds.
            chats = [c for c in chats if not (name_words(c) & GRADERS or self.is_earlier_chat(c, usual[0]))]
        if len(chats) > 1:
            problem = f"{self.sheet.file} has several columns that may hold the turns: {join_first(chats)}."
            raise unclear_layout(
                self.sheet, problem, [("reply", chats[0])], ["Several `reply` columns are several arms."]
            )
        self.assign("reply", chats or usual[:1])
        first = self.sheet.rows[0].cells
        self.assign("reply", [column for column in others if _is_graded_reply(first.get(column))])

    def most_replies(self, column: str) -> int:
        counts = (len(split_calls(parse_collection(cell), shortest=1)) for cell in self.cells(column))
        return max((count or 1 for count in counts), default=0)

    def is_earlier_chat(self, column: str, reply: str) -> bool:
        """Whether a column holds what a user and one assistant said before, with neither the question nor the reply."""
        own = [reply, *self.roles.get("question", self.free(column_names.BY_ROLE["question"]))[:1]]
        for row in self.sheet.rows[:_SAMPLED_ROWS]:
            chat = parse_collection(row.cells.get(column)) or []
            said = [as_text(text) for _, text in walk(chat)]
            texts = list(filter(None, (as_text(row.cells.get(name)) for name in own)))
            if (chat and not (is_dialogue(chat) and len(texts) == 2)) or any(t in each for t in texts for each in said):
                return False
        return True

    def may_be_extracted(self, column: str) -> bool:
        """Whether nearly all its values stand in their row's replies, as a model's own answers would."""
        reply = next(iter(self.roles.get("reply", ())), "")
        pairs = [(as_text(row.cells.get(column)), as_text(look_up(row.cells, reply))) for row in self.sheet.rows]
        absent = sum(fold_text(value) not in fold_text(text) for value, text in pairs)
        return not reply or absent < max(2, len(pairs) / 4)

    def is_about_turns(self, column: str) -> bool:
        """Search results and options have the same shapes as turns, so a name or a key must say what they are."""
        keys = {column, *(key for path, _ in walk(parse_collection(self.cells(column)[0])) for key in path)}
        return column in REPLIES or any(name_words(key) & (STAGES | _CHATS) for key in keys)

    def find_gold(self) -> None:
        names = dict.fromkeys([*column_names.BY_ROLE["answer"], *_SURE_GOLDS])
        golds = [column for column in self.free(names) if self.cells(column)]
        # A column that says whether the reply was right is not the gold.
        golds = [c for c in golds if c not in LABELS or not {as_text(x).lower() for x in self.cells(c)} <= _BOOLEANS]
        golds = [c for c in golds if c not in ("result", "label") or not all(map(_is_verdict, self.cells(c)))]
        golds = [c for c in golds if c in column_names.ANSWERS or c == "answers" or not self.holds_objects(c)]
        inner = self.nested([*(n for n in column_names.ANSWERS if n not in _DOUBTFUL_GOLDS), *_SURE_GOLDS])[:1]
        golds = inner + golds if golds[:1] in ([], ["final_answer"]) else golds
        if "answer" in self.roles or not golds:
            return
        chosen = golds[0]
        if golds == ["final_answer"] and not set(self.roles.get("reply", ())) & set(REPLIES):
            return  # Beside a team's turns, this is as likely to be the team's.
        if chosen in _DOUBTFUL_GOLDS:
            rivals = [c for c in golds[1:] if is_one_of(c, (*_SURE_GOLDS, "answer", "target", "reference", "label"))]
            for rival in rivals:
                agree = [agree_as_answers(row.cells.get(chosen), row.cells.get(rival)) for row in self.sheet.rows]
                if not all(agree) and is_one_of(rival, _SURE_GOLDS):
                    self.sheet.warnings.append(f"{self.sheet.file}: the gold is {rival!r}, and not {chosen!r}.")
                    chosen = rival
                    break
                # A worked solution, or a column that never agrees, is the gold in another form.
                is_other_form = not any(agree) or all(map(count_calls, self.cells(rival)))
                is_other_form = is_other_form and not self.may_be_extracted(chosen)
                if not (all(agree) or is_other_form) and (any(agree) or rival in ("answer", "target")):
                    problem = f"{self.sheet.file}: {chosen!r} and {rival!r} differ, and either could be the gold."
                    raise unclear_layout(self.sheet, problem, [("answer", rival)])
        self.assign("answer", [chosen])

    def unassigned(self) -> dict[str, list[Any]]:
        """Return the first cells of each free column of which no part has a role."""
        parents = {name.partition(".")[0] for names in self.roles.values() for name in names}
        return {
            column: list(map(parse_collection, self.cells(column))) for column in self.free() if column not in parents
        }

    def guess(self, role: str) -> str:
        taken = {column for columns in self.roles.values() for column in columns}
        replies = [text for column in self.roles.get("reply", ()) for _, text in walk(self.cells(column))]
        return guess_column(role, {column: self.cells(column) for column in self.free()}, taken, replies)

    def holds_objects(self, column: str) -> bool:
        return any(isinstance(cell, dict) for cell in self.cells(column))

    def nested(self, names: Sequence[str]) -> list[str]:
        """Return the paths, such as `problem.correct_answer`, whose key inside a column has one of the names."""
        objects = {c: cell for c, cell in self.sheet.rows[0].cells.items() if isinstance(cell, dict)}
        keys = [(column, key) for column, cell in objects.items() if column in self.free() for key in cell]
        return [f"{column}.{key}" for name in names for column, key in keys if is_one_of(str(key), [name])]


def _is_verdict(cell: Any) -> bool:
    """Whether a cell is a grade in words. True, false, 0 and 1 may as well be golds."""
    return parse_verdict(cell) is not None and as_identifier(cell).lower() not in _BOOLEANS


def _is_graded_reply(cell: Any) -> bool:
    return (
        isinstance(cell, dict)
        and bool(cell.keys() & TEXT_KEYS)
        and any(key in LABELS or key == "usage" or count_role((key,)) for key in cell)
    )


def agree_as_answers(first: Any, second: Any) -> bool:
    """Whether two golds are the same, or one is a worked solution that ends with the other."""
    short, long = sorted((fold_text(as_text(first)), fold_text(as_text(second))), key=len)
    return short == long or (bool(short) and len(long) > len(short) + 4 and short in long[-len(short) - 12 :])


def find_roles(sheet: Sheet, named: Roles) -> Roles:
    """Return each role's columns. A layout that is not clear is refused, with the flags that would settle it."""
    finder = RoleFinder(sheet, named)
    roles = finder.roles
    for role in TURN_ROLES:
        finder.assign(role, finder.free([role, "finish_reason"] if role == "finish" else [role])[:1])
    finder.find_reply()
    has_chat = any(map(finder.holds_conversations, roles.get("reply", ())))
    questions = [*finder.nested(["stem"]), *finder.free(column_names.BY_ROLE["question"]), *finder.nested(_QUESTIONS)]
    questions = [column for column in questions if finder.cells(column) and not finder.holds_objects(column)]
    both = finder.free(("instruction", "input"))
    finder.assign("question", both if len(both) == 2 and questions and questions[0] in both else questions[:1])
    finder.find_gold()
    if has_chat:
        finder.assign("final", [c for c in finder.free((*_FINALS, *REPLIES)) if _all_text(finder.cells(c))][:1])
        finder.assign("side_calls", [c for c in finder.free() if _SIDE_CALLS.search(c) and "calls" not in roles])
    if "question" not in roles and has_chat:
        chats = [parse_collection(look_up(row.cells, roles["reply"][0])) for row in sheet.rows]
        if all(asked := list(map(first_question, chats))):
            for row, question in zip(sheet.rows, asked, strict=True):
                row.cells["question"] = question
            roles["question"] = ("question",)
    _require(finder)
    _drop_settings(sheet, roles)
    finder.assign(
        "extracted", [c for c in finder.free() if name_words(c) & EXTRACTED and _all_text(finder.cells(c))][:1]
    )
    marks = [c for c in finder.free() if name_words(c) & {"correct", "label", "result"} and finder.cells(c)]
    marks = [column for column in marks if None not in map(parse_verdict, finder.cells(column))]
    marks = [c for c in marks if "correct" in name_words(c) or all(map(_is_verdict, finder.cells(c)))]
    finder.assign("label", marks if len(marks) == 1 else [])
    if has_row_for_each_turn(sheet, roles):
        finder.assign("id", finder.free(["task"]))
        finder.assign("agent", finder.free(_AGENTS[:4])[:1])
        for role in ("choices", "kind", "slice", "cluster"):
            found = finder.free([role, "options"] if role == "choices" else [role])
            # An object called `options` holds a request's settings.
            finder.assign(role, [c for c in found if c == role or not finder.holds_objects(c)][:1])
    elif "final" not in named and _is_flag(finder, "final") and not _is_flag(finder, "answer"):
        del roles["final"]
    _refuse_mixed_rows(finder)
    return roles


def _is_flag(finder: RoleFinder, role: str) -> bool:
    cells = [cell for column in finder.roles.get(role, ()) for cell in finder.cells(column)]
    return bool(cells) and {as_text(cell).lower() for cell in cells} <= {"true", "false"}


def _drop_settings(sheet: Sheet, roles: Roles) -> None:
    """Some programs write their settings or their prompt on a line of its own each time that they start."""
    needed = [*roles["question"], *roles["reply"], *roles["answer"], *roles.get("agent", ())]
    kept = [row for row in sheet.rows if any(look_up(row.cells, column) is not None for column in needed)]
    if kept and len(kept) < len(sheet.rows):
        first = next(row for row, same in zip(sheet.rows, [*kept, None], strict=False) if row is not same)
        count = len(sheet.rows) - len(kept)
        sheet.warnings.append(f"{first.place} has no question, reply or gold, and was left out ({count:,} in all).")
        sheet.rows = kept


def _all_text(cells: Sequence[Any]) -> bool:
    return bool(cells) and not any(isinstance(cell, list | dict | bool) for cell in cells)


def _require(finder: RoleFinder) -> None:
    sheet, roles = finder.sheet, finder.roles
    missing = [role for role in ("question", "reply", "answer") if not roles.get(role)]
    if not missing:
        return
    guesses: list[tuple[str, str]] = []
    notes = []
    gold_name = missing == ["answer"] and is_one_of(roles["reply"][0], column_names.BY_ROLE["answer"])
    if gold_name and (others := finder.free(REPLIES)):
        # As in Alpaca's layout, where `output` is the gold.
        guesses = [("answer", roles["reply"][0]), ("reply", others[0])]
    else:
        for role in missing:
            workflow = guess_workflow(finder.unassigned()) if role == "reply" else []
            guesses += (guessed := workflow or [(role, finder.guess(role))])
            roles[role] = tuple(name for _, name in guessed)
    if any(role == "calls" for role, _ in guesses):
        notes.append("Each text or object in a `calls` column counts as a call. Leave out any that no model wrote.")
    if "answer" in missing:
        notes.append("Replies cannot be graded without a gold. If the file has none, add a column.")
    if guesses == [("reply", UNKNOWN)]:
        problem = f"{sheet.file} is in no format that moot imports: it has no column of replies."
    else:
        nouns = {"question": "the question", "reply": "the replies", "answer": "the gold answer"}
        problem = f"{sheet.file}: it is not clear which column holds {' or '.join(nouns[role] for role in missing)}."
    raise unclear_layout(sheet, problem, guesses, notes)


def has_row_for_each_turn(sheet: Sheet, roles: Roles) -> bool:
    if roles.get("round"):
        return True
    cells = [look_up(row.cells, roles["reply"][0]) for row in sheet.rows]
    is_text = len(roles["reply"]) == 1 and not any(is_conversation(parse_collection(cell)) for cell in cells)
    is_plain = roles["reply"] == ("reply",)
    if is_plain and not roles.get("agent") and roles.get("arm") and "task" in sheet.columns:
        turns = {(as_text(row.cells.get("task")), as_text(look_up(row.cells, roles["arm"][0]))) for row in sheet.rows}
        return is_text and len(turns) == len(sheet.rows)
    return is_text and bool(roles.get("agent")) and (is_plain or bool(roles.get("final")))


def mixed_columns(finder: RoleFinder, names: dict[str, set[str]]) -> dict[str, str]:
    """Return, for each role that has no column, one that is named for it and that differs among a task's rows."""
    sheet, roles = finder.sheet, finder.roles
    identity = [column for role in ("question", "answer", "arm", "round") for column in roles.get(role, ())]
    # In the plain format each agent's row is a sample, whatever else it says.
    identity += roles.get("agent", ()) if roles["reply"] == ("reply",) else ()
    guesses: dict[str, str] = {}
    for role, words in names.items():
        for column in (c for c in finder.free() if role not in roles and name_words(c) & words):
            if not name_words(column) <= words | {"id", "idx", "index", "name", "number", "num", "no", "debate"}:
                continue
            # A `system` may also be a system prompt, which differs among a team's agents.
            if "system" in name_words(column) and holds_sentences(finder.cells(column)):
                continue
            values: dict[tuple[str, ...], set[str]] = defaultdict(set)
            for row in sheet.rows:
                values[tuple(as_text(look_up(row.cells, c)) for c in identity)].add(as_text(row.cells.get(column)))
            if any(len(found) > 1 for found in values.values()):
                guesses.setdefault(role, column)
    return guesses


def _refuse_mixed_rows(finder: RoleFinder) -> None:
    """Rows of one task would be pooled and put to a vote, which is wrong if they are different arms or rounds."""
    sheet, roles = finder.sheet, finder.roles
    guesses = mixed_columns(finder, _SETS_ROWS_APART)
    if guesses:
        problem = f"{sheet.file}: rows of one task differ in {join_first(list(map(repr, guesses.values())))}."
        off = format_flags(*((role, "") for role in guesses))
        if "round" in guesses and "agent" not in roles and (agents := finder.free(_AGENTS)):
            guesses["agent"] = agents[0]
        raise unclear_layout(
            sheet, problem, list(guesses.items()), [f"If the rows are samples of one design, write {off} instead."]
        )
