"""Turns the ledger's history into tasks, and studies whether the checker is worth its cost."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import moot

from .books import Books
from .rules import Opinion, Settings, agreed_account, find_precedents, prefer
from .team import ARROW

_BOOK = moot.Prompt(
    "ledger.book", "{task}\n\nSay how sure you are, from 0 to 1, on a line like 'Confidence: 0.5'.\n{format}"
)


def tasks(books: Books, bank: str, settings: Settings) -> list[dict[str, Any]]:
    """Return a task for each past entry, showing only earlier days. Entries that a rule settles are left out."""
    history, rows = books.movements(bank), []
    for place, past in enumerate(history):
        if not past.reviewed or len(past.others) != 1 or not past.description or settings.rule_for(past.description):
            continue
        before = [earlier for earlier in history[:place] if earlier.date < past.date]
        similar = find_precedents(before, past.description)
        lines = [f"Earlier: {earlier.description}{ARROW}{earlier.others[0]}" for earlier in similar]
        lines.append(f"{past.date}, {past.amount:f} {past.currency}: {past.description}")
        question = "\n".join([*lines, "Which account takes this entry?"])
        backed = agreed_account([earlier.others[0] for earlier in similar])
        slice = "with a precedent" if backed else "without"
        rows.append({"id": f"entry-{place + 1}", "question": question, "answer": past.others[0], "slice": slice})
    return rows


def _backed_accounts(question: moot.Question) -> list[str]:
    earlier = [line for line in question.text.splitlines() if line.startswith("Earlier: ")]
    return agreed_account([line.rpartition(ARROW)[2] for line in earlier])


async def _opinion(table: moot.Table, seat: int) -> tuple[Opinion, moot.Turn]:
    turn = await table.ask(table.agents[seat], table.word(_BOOK, table.agents[seat]))
    return Opinion(turn.answer, turn.confidence), turn


@moot.protocol(seats=(1, 2), calls="1, or 2 if the entry is not routine", adaptive=True)
async def booking(table: moot.Table, *, bank: str, settings: dict[str, Any]) -> moot.Decision:
    """The writer names an account. If the entry is not routine and there is a checker, that names one too, blind."""
    writer, turn = await _opinion(table, 0)
    backed = _backed_accounts(table.question)
    if len(table.agents) > 1 and Settings(**settings).doubts(writer, bank, backed):
        checker, second = await _opinion(table, 1)
        turn = turn if prefer(writer, checker, backed) is writer else second
    return moot.Decision(turn=turn.id)


def design(books: Books, bank: str, settings: Settings, models: Mapping[str, Any], limit: int) -> moot.Study:
    rows = tasks(books, bank, settings)
    if len(rows) < 2:
        raise moot.MootError(f"{bank} has too few entries for a study: reviewed, with one other account and no rule.")
    arm = {"protocol": booking, "bank": bank, "settings": asdict(settings) | {"rules": {}}}
    labels = sorted(set(books.accounts) - {bank})
    return moot.Study(
        tasks={"rows": rows, "kind": "label", "labels": labels, "limit": min(limit, len(rows))},
        models=dict(models),
        arms={
            "checked": {**arm, "agents": ["writer", "checker"]},
            "writer": {**arm, "agents": ["writer"], "baselines": []},
        },
        baselines=["vote"],
        contrasts={"checker": ("checked", "writer")},
    )


def disputes(result: moot.Result) -> str:
    """Summarise how many of the writer's wrong and right answers the checker disputed."""
    turns = [turn for turn in result.frame("turns").to_dicts() if turn["arm"] == "checked"]
    writer, checker = ({turn["task"]: turn for turn in turns if turn["agent"] == seat} for seat in (0, 1))
    wrong = {task for task, turn in writer.items() if not turn["score"]}
    disputed = {task for task, turn in checker.items() if turn["answer"] not in (None, writer[task]["answer"])}
    return (
        f"The writer was wrong or silent on {len(wrong)} of {len(writer)} entries. "
        f"{len(wrong - set(checker))} of those passed for routine, so no checker saw them.\n"
        f"The checker disputed {len(disputed & wrong)} of the {len(wrong & set(checker))} wrong ones that it saw, "
        f"and {len(disputed - wrong)} of the {len(set(checker) - wrong)} right ones."
    )
