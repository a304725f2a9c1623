"""A gold is graded as what it means, however the file writes it."""

import pytest

from moot.cli.common import parse_columns
from moot.tasks.load import load_tasks
from moot.tasks.spec import TaskSource, with_first_reading
from moot.util.errors import MootError
from tests.tasks.test_layouts import rows

CARGO = [("figs", "pears", "plums"), ("salt", "tea", "rice"), ("wool", "silk", "flax")]


def asking(marks="ABC", cargo=CARGO):
    return [
        f"What is in crate {n}?\n" + "\n".join(f"{mark}. {text}" for mark, text in zip(marks, texts, strict=True))
        for n, texts in enumerate(cargo)
    ]


@pytest.mark.parametrize(
    ("marks", "golds", "right"),
    [
        ("ABC", ["B", "AC", "ABC"], ["B", "A,C", "A,B,C"]),
        ("ABC", ["B", "A、C", "A B"], ["B", "A,C", "A,B"]),
        ("ABC", ["B. pears", "A. salt", "C. flax"], ["B", "A", "C"]),
        ("ABC", ["pears", "salt", "flax"], ["B", "A", "C"]),
        ("абв", ["б", "а", "в"], ["B", "A", "C"]),
        ("أبج", ["ب. pears", "أ. salt", "ج. flax"], ["B", "A", "C"]),
    ],
)
def test_golds_that_name_options_in_the_question_make_a_choice(load, tmp_path, marks, golds, right):
    tasks = load("a.jsonl", rows(question=asking(marks), answer=golds)).tasks
    assert [task.question.choices for task in tasks] == CARGO
    assert [task.gold.answer for task in tasks] == right
    stored = load_tasks([with_first_reading(TaskSource(path="a.jsonl"))], base=tmp_path).tasks
    assert [task.question.text for task in stored] == asking(marks)


@pytest.mark.parametrize(
    ("cargo", "golds"),
    [
        (CARGO, ["C, A, B", "B, A, C", "A, B, C"]),
        (CARGO, ["CAB", "BAC", "ABC"]),
        ([(1, 2, 3), (4, 5, 6), (7, 8, 9)], [2, 4, 9]),
        (CARGO[:1] * 3, ["figs", "pears", "figs"]),
    ],
)
def test_orders_numbers_and_labels_leave_the_question_whole(load, cargo, golds):
    tasks = load("a.jsonl", rows(question=asking(cargo=cargo), answer=golds)).tasks
    assert [task.question.text for task in tasks] == asking(cargo=cargo)
    assert "choice" not in {task.question.kind for task in tasks}


def test_one_gold_that_names_no_option_is_refused_with_its_place(load):
    content = rows(question=asking(cargo=CARGO * 4), answer=["AB", "C"] * 5 + ["B", "AD"])
    with pytest.raises(MootError, match=r"line 12: other golds here name an option .* 'AD' does not"):
        load("a.jsonl", content)
    assert len(load("a.jsonl", content, skip_bad_golds=True).tasks) == 11


def test_in_a_file_of_mixed_kinds_only_the_lettered_rows_are_a_choice(load):
    content = rows(question=[*asking(), "Who packed it?", "Where is it?"], answer=["B", "A,C", "C", "Mill", "Dock 4"])
    assert [task.question.kind for task in load("a.jsonl", content).tasks] == ["choice"] * 3 + ["text"] * 2


def test_columns_named_by_the_golds_are_pointed_out_as_options(load):
    options = {"1": ["figs"] * 12, "2": ["tea"] * 12, "3": ["wool"] + [None] * 11}
    content = rows(ask=[f"What is in crate {n}?" for n in range(12)], **options, answer=[1, 2] * 6)
    loaded = load("a.jsonl", content, columns={"question": "ask"})
    assert any("may be the options" in warning for warning in loaded.warnings)


def test_a_column_that_is_filled_in_for_one_class_is_not_offered_and_is_warned_of(load):
    faults = [f"The count in line {n} of this note is wrong by a wide margin." if n % 2 else "" for n in range(24)]
    content = rows(question=[f"Is note {n} wrong?" for n in range(24)], mistake=faults, answer=["no", "yes"] * 12)
    assert load("a.jsonl", content).warnings == []
    (warning,) = load("a.jsonl", content, columns={"evidence": "mistake"}).warnings
    assert "gives the answer away" in warning


def test_a_minority_of_long_golds_is_counted(load):
    golds = [f"Dock {name}" for name in "uvwxyz"] + ["It was left on the quay when the tide turned late"]
    (warning,) = load("a.jsonl", measured(golds)).warnings
    assert "word for word" in warning and "1 of 7" in warning


def test_a_stored_boolean_among_other_answers_is_a_boolean(load):
    tasks = load("a.jsonl", measured([12, 40, True, 7.5, 19])).tasks
    assert [task.question.kind for task in tasks] == ["number", "number", "boolean", "number", "number"]
    assert {task.question.kind for task in load("a.jsonl", measured([True, False, "unknown"] * 2)).tasks} == {"label"}


@pytest.mark.parametrize(("text", "warns"), [("The {} crate holds figs.", True), ("How many {} crates?", False)])
def test_numbers_that_may_be_classes_are_pointed_out(load, text, warns):
    content = rows(question=[text.format("red " * n) for n in range(30)], answer=[0, 1, 2] * 10)
    assert any("from 0 to 2" in warning for warning in load("a.jsonl", content).warnings) == warns


def test_the_topic_of_a_stance_is_not_hidden_unseen(load):
    content = rows(text=["It costs lives.", "It saves money."], topic=["tolls", "dams"], label=["con", "pro"])
    assert any("stance" in warning for warning in load("a.jsonl", content).warnings)
    loaded = load("a.jsonl", content, columns={"question": ["topic", "text"]})
    assert "tolls" in loaded.tasks[0].question.text and not any("stance" in warning for warning in loaded.warnings)


def measured(golds):
    return rows(question=[f"How large is tank {n}?" for n in range(len(golds))], answer=golds)


def test_units_are_not_algebra(load):
    loaded = load("a.jsonl", measured(["1800 L", "1.3e+7 kg", "6 m**3", "22.2 m*s**-2", "46"]))
    assert {task.question.kind for task in loaded.tasks} == {"number"}
    assert [task.gold.answer for task in loaded.tasks][2:] == ["6", "22.2", "46"]
    assert "graded by its number alone" in loaded.warnings[0]


@pytest.mark.parametrize("gold", ["2 million m**3", "3万m**2"])
def test_a_scale_is_not_dropped_with_the_unit(load, gold):
    with pytest.raises(MootError, match="is not a number"):
        load("a.jsonl", measured([gold, "6 m**2"]), kind="number")


def test_text_with_units_says_how_to_compare_the_numbers(load):
    loaded = load("a.jsonl", measured(["5 km", "12 days", "3kg", "71.28元"]))
    assert loaded.tasks[0].question.kind == "text" and "`kind: number`" in loaded.warnings[0]


@pytest.mark.parametrize(
    ("golds", "kind"),
    [
        (["2 x^2", "3 pi", "4 y"], "math"),
        (["2nd", "3rd", "1st"], "text"),
        (["4 July", "12 Angry Men", "1 May"], "text"),
    ],
)
def test_variables_and_names_are_not_units(load, golds, kind):
    loaded = load("a.jsonl", measured(golds))
    assert ({task.question.kind for task in loaded.tasks}, loaded.warnings) == ({kind}, [])


def test_a_reply_in_the_form_of_the_api_is_the_gold(load):
    reply = [{"index": 0, "message": {"role": "assistant", "content": [{"type": "text", "text": "14.5"}]}}]
    (task,) = load("a.jsonl", rows(messages=[[{"role": "user", "content": "Half of 29?"}]], choices=[reply])).tasks
    assert (task.question.text, task.question.choices, task.gold.answer) == ("Half of 29?", (), "14.5")


@pytest.mark.parametrize(
    ("flag", "warns"),
    [({"text_only": [True, False]}, True), ({"has_image": [0, 1]}, True), ({"has_image": [False, False]}, False)],
)
def test_a_flag_for_a_missing_picture_is_pointed_out(load, flag, warns):
    loaded = load("a.jsonl", rows(question=["What is 2 + 2?", "How many are shown?"], answer=[4, 3], **flag))
    assert any("need a picture" in warning for warning in loaded.warnings) == warns


def test_null_turns_a_column_off_as_in_a_study_file():
    assert parse_columns(["image=null", "id="]) == {"image": None, "id": None}


def test_letters_in_a_list_of_one_name_options_too(load):
    tasks = load("a.jsonl", rows(question=asking(), answer=[["B"], ["AC"], ["ABC"]])).tasks
    assert [task.gold.answer for task in tasks] == ["B", "A,C", "A,B,C"]


def test_a_few_words_among_numbers_can_be_skipped(load):
    assert len(load("a.jsonl", measured([*range(40, 60), "yes"]), skip_bad_golds=True).tasks) == 20


def test_the_rows_numbers_are_never_guessed_to_be_the_gold(load):
    content = rows(question=[f"How large is tank {n}?" for n in range(12)], **{"No.": list(range(1, 13))})
    with pytest.raises(MootError, match="no answer column") as raised:
        load("a.jsonl", content)
    assert "guess" not in str(raised.value)
