"""Agents get all that a question needs, in a form that a person could read."""

import re

import pytest

from moot.tasks.load import load_tasks
from moot.tasks.spec import TaskSource, with_first_reading
from moot.util.errors import MootError
from tests.tasks.test_layouts import CARGO, QUESTIONS, REPORTS, rows, seen
from tests.tasks.test_unclear_files import follow

HISTORY = [{"role": "buyer", "content": "My crate leaks."}, {"role": "clerk", "content": "Which one?"}]


@pytest.mark.parametrize(
    "options",
    [{"columns": {"question": "history"}}, {"template": "{history}"}, {"columns": {"evidence": "history"}}],
)
def test_messages_in_any_column_read_as_a_dialogue(load, options):
    (task,) = load("a.jsonl", rows(history=[HISTORY], question=QUESTIONS[:1], answer=["pears"]), **options).tasks
    assert "buyer: My crate leaks.\nclerk: Which one?" in seen(task)


def test_an_object_in_the_question_reads_as_lines_unless_a_folder_has_it_as_json(load, tmp_path):
    order = {"buyer": "Mill", "crates": [{"cargo": "figs", "count": 2}, {"cargo": "pears", "count": 3}]}
    columns = {"question": "order"}
    (task,) = load("a.jsonl", rows(order=[order], answer=[5]), columns=columns).tasks
    assert task.question.text == "buyer: Mill\ncrates:\n  - cargo: figs\n    count: 2\n  - cargo: pears\n    count: 3"
    source = with_first_reading(TaskSource(path="a.jsonl", columns=columns))
    assert load_tasks([source], base=tmp_path, seed=0).tasks[0].question.text.startswith('{"buyer": "Mill"')


def test_the_unit_of_a_numeric_gold_is_not_dropped(load):
    content = rows(question=["How heavy is a crate?", "How long is a barge?"], answer=[12, 40], unit=["kg", "ft"])
    assert follow(load, "a.jsonl", content, "in that unit").tasks[0].question.text.endswith("Unit: kg")


@pytest.mark.parametrize("units", [["Algebra", "Ratios"], [1, 2], ["kg", "ft"]])
def test_a_unit_of_a_course_or_one_that_the_question_names_is_not_needed(load, units):
    content = rows(question=["How many kg is a crate?", "How many ft is a barge?"], answer=[12, 40], unit=units)
    assert load("a.jsonl", content).warnings == []


@pytest.mark.parametrize("spell", [";".join, list])
def test_sets_of_labels_become_a_choice_of_several(load, spell):
    golds = [["late", "wet"], ["wet"], ["torn", "late"], ["late"], ["wet", "late"], ["torn", "wet"]]
    content = rows(text=[f"Crate {n} came in a poor state." for n in range(6)], labels=map(spell, golds))
    tasks = load("a.jsonl", content, columns={"answer": "labels"}).tasks
    assert {(task.question.choices, task.question.several) for task in tasks} == {(("late", "torn", "wet"), True)}
    assert [task.gold.answer for task in tasks] == ["A,C", "C", "A,B", "A", "A,C", "B,C"]


def test_options_that_are_right_in_turn_are_no_giveaway(load):
    content = [
        {"question": f"Crate {n}?", "choices": [f"{n} figs", f"{n} nuts"], "answer": "AB"[n % 2]} for n in range(1100)
    ]
    assert load("a.jsonl", content).warnings == []


def test_questions_about_a_missing_figure_get_a_warning(load):
    content = rows(question=["What is in the crate shown in Figure A?", QUESTIONS[0]], answer=CARGO)
    assert "1 of 2 tasks refer to a figure" in load("a.jsonl", content).warnings[0]
    assert load("a.jsonl", columns={"image": None}).warnings == []


def test_a_minority_of_long_golds_gets_a_warning(load):
    content = rows(question=[*QUESTIONS, "Why?"], answer=[*CARGO, "The barge was late, " * 4])
    assert re.search("line 3: .* is long, as 1 of 3", load("a.jsonl", content).warnings[0])


def test_a_guessed_question_that_asks_nothing_is_pointed_out(load):
    with pytest.raises(MootError, match="does not say what is asked"):
        load("a.jsonl", rows(event=REPORTS, answer=CARGO))


def test_the_instruction_for_a_bare_input_is_not_dropped(load):
    content = rows(task_instruction=["Spell this word backwards."] * 2, input=CARGO, answer=[c[::-1] for c in CARGO])
    assert "backwards" in follow(load, "a.jsonl", content, "what is asked").tasks[0].question.text


def test_a_list_of_yes_and_no_is_not_a_list_of_alternatives(load):
    with pytest.raises(MootError, match="an item for each blank"):
        load("a.jsonl", rows(question=QUESTIONS, answer=[[True, False], [True, True]]))


def test_options_are_noticed_despite_an_annulled_question(load):
    content = rows(question=QUESTIONS * 10, alternatives=[["figs", "nuts"]] * 20, label=["void", *"AB" * 9, "A"])
    tasks = follow(load, "a.jsonl", content, "may be the options", skip_bad_golds=True).tasks
    assert [task.question.choices for task in tasks] == [("figs", "nuts")] * 19


def test_a_table_in_parts_is_shown_whole_and_as_rows(load):
    table = {"table_caption": "Crates on each barge", "table_header": ["barge", "crates", "crew"]}
    table |= {"table_cells": [["Ann", 3, 1], ["Bea", 4, 2]]}
    content = [table | row for row in rows(claim=REPORTS, label=["yes", "no"])]
    shown = seen(follow(load, "a.jsonl", content, "no question column").tasks[0])
    assert all(part in shown for part in ("Crates on each barge", "| barge | crates | crew |", "| Bea | 4 | 2 |"))


def test_the_parts_of_an_answer_are_not_taken_for_the_question_or_the_gold(load):
    content = rows(answer_span=[{"start": [4], "text": [cargo]} for cargo in CARGO], question_en=QUESTIONS)
    tasks = follow(load, "a.jsonl", content, "no answer column").tasks
    assert [(task.question.text, task.gold.answer) for task in tasks] == list(zip(QUESTIONS, CARGO, strict=True))


def test_other_numbers_in_a_text_do_not_explain_golds_of_0_and_1(load):
    content = rows(text=[f"Crate {n} weighs 105 kg." for n in range(20)], answer=[0, 1] * 10)
    assert "every gold is 0 or 1" in load("a.jsonl", content).warnings[0]
