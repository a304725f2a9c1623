"""A task that loads, but would be asked or graded otherwise than its author meant, gets a warning."""

import json

import pytest

from tests.tasks.test_layouts import rows
from tests.tasks.test_written_golds import measured

NAMES = [f"{first} {last}" for first in ("North", "South", "Old", "New") for last in ("Dock", "Mill", "Quay", "Yard")]
DISHES = ["soup", "bread", "wine", "fish"] * 10
REVIEWS = [f"On day {n} the {dish} was much as we had been told." for n, dish in enumerate(DISHES)]
FEELINGS = ["good", "good", "bad"] * 13 + ["bad"]


@pytest.mark.parametrize(
    ("gold", "form"),
    [
        ("O=Nc{}ccc(Br)cc1", "code or notation"),
        ("SELECT MAX(depth{})", "code or notation"),
        ("2019-03-0{}", "a date"),
        ("{} March 2019", "a date"),
        ("{}5 km", "an amount with a unit"),
        ("Dock {}; Mill", "a list"),
        ("Because hall {} had burned down.", "long"),
        ("第{}号码头在涨潮以后被关闭了很长的一段时间", "long"),
        (r"\frac{{{}}}{{x}}", "a formula"),
    ],
)
def test_each_form_that_text_does_not_suit_is_named_and_counted(load, gold, form):
    content = measured([*NAMES, *map(gold.format, range(1, 6))])
    (warning,) = load("a.jsonl", content).warnings
    assert "line 17" in warning and f"is {form}, as 5 of 21 golds are" in warning
    assert len(load("a.jsonl", content, kind="text").warnings) == (form == "long")


def test_names_years_and_a_rare_odd_gold_get_no_warning(load):
    loaded = load("a.jsonl", measured([*NAMES, "Paris, France", "AC/DC", "Mercury (planet)", "1984", "2001", "f(x)"]))
    assert loaded.warnings == [] and "number" not in loaded.tasks[0].question.answer_forms


def test_amounts_among_names_are_compared_by_value(load):
    assert "number" in load("a.jsonl", measured([*NAMES, "441", "12.5", "3"])).tasks[0].question.answer_forms


def test_a_stock_answer_that_agents_are_not_offered_is_pointed_out(load):
    content = measured([*NAMES, *["unanswerable"] * 10])
    assert any("10 golds are 'unanswerable'" in warning for warning in load("a.jsonl", content).warnings)
    assert load("a.jsonl", content, template="{question} Or say unanswerable.").warnings == []


def test_golds_that_look_rounded_need_a_tolerance_or_an_instruction(load):
    content = measured([round(n / 7, 3) for n in range(1, 21)])
    assert any("may be rounded" in warning for warning in load("a.jsonl", content).warnings)
    assert load("a.jsonl", content, tolerance="1%").warnings == []
    assert load("a.jsonl", content, template="{question} Round to 3 decimals.").warnings == []


def test_a_second_gold_column_that_disagrees_is_pointed_out(load):
    content = rows(
        question=[f"What is in crate {n}?" for n in range(12)],
        options=[[f"figs {n}", f"peas {n}"] for n in range(12)],
        answer=[f"{'figs' if n % 2 else 'peas'} {n}" for n in range(12)],
        answer_idx=["B", "A"] * 5 + ["A", "A"],
    )
    (warning,) = load("a.jsonl", content).warnings
    assert "line 11" in warning and "'answer_idx' names another option" in warning


def test_a_short_column_beside_a_bare_text_is_not_hidden_unseen(load):
    content = rows(text=REVIEWS, aspect=DISHES, source=["web", "app"] * 20, label=FEELINGS)
    (warning,) = load("a.jsonl", content).warnings
    assert "not shown 'aspect'" in warning and "source" not in warning
    assert load("a.jsonl", content, columns={"question": ["aspect", "text"]}).warnings == []
    assert load("a.jsonl", rows(text=REVIEWS, mood=[f"very {f}" for f in FEELINGS], label=FEELINGS)).warnings == []


@pytest.mark.parametrize("golds", [[True, False] * 20, [n / 10 for n in range(40)], [f"Wort {n}" for n in range(40)]])
def test_texts_that_ask_nothing_need_a_template(load, golds):
    content = rows(text=REVIEWS, answer=golds)
    assert any("ask nothing" in warning for warning in load("a.jsonl", content).warnings)
    assert load("a.jsonl", content, template="{text} How was it, to one decimal?").warnings == []


def test_questions_kept_as_keys_are_read_with_their_groups(load):
    groups = {
        kind: {f"Where is the {kind} number {n}?": NAMES[n + at] for n in (0, 1)}
        for at, kind in ((0, "tank"), (2, "pump"))
    }
    tasks = load("a.json", json.dumps(groups)).tasks
    assert [(task.slice, task.gold.answer) for task in tasks] == list(
        zip(["tank"] * 2 + ["pump"] * 2, NAMES[:4], strict=True)
    )
    assert tasks[3].question.text == "Where is the pump number 1?"


def test_letters_among_formulas_are_pointed_out(load):
    (warning,) = load("a.jsonl", measured([*(rf"\frac{{{n}}}{{x}}" for n in range(8)), "B", "D"])).warnings
    assert "an option's letter, as 2 of 10 golds are, but is graded as math" in warning


def test_a_hidden_scale_is_pointed_out(load):
    content = rows(
        question=[f"What did mill {n} earn?" for n in range(4)], answer=[5, 7, 8, 9], size=["million", ""] * 2
    )
    (warning,) = load("a.jsonl", content).warnings
    assert "'size', which gives the scale" in warning
    assert load("a.jsonl", content, template="{question} In {size}.").warnings == []


def test_a_gold_that_agents_are_shown_is_pointed_out(load):
    golds, asked = ["yes", "no", "maybe"] * 4, [f"Is crate {n} full?" for n in range(12)]
    context = [{"report": f"Crate {n} was weighed on the quay.", "guess": list(gold)} for n, gold in enumerate(golds)]
    content = rows(question=asked, context=context, answer=golds)
    (warning,) = load("a.jsonl", content).warnings
    assert "the document 'guess' is just the gold in 12 of 12" in warning
    assert "just the gold" not in str(load("a.jsonl", content, columns={"evidence": "context.report"}).warnings)
    answered = [f"{question}\nAnswer: {gold}." for question, gold in zip(asked, golds, strict=True)]
    (warning,) = load("a.jsonl", rows(question=answered, answer=golds)).warnings
    assert "the end of the question is just the gold" in warning
