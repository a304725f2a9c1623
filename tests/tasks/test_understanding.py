"""Columns, kinds, templates, samples and the command that shows them."""

import json

import pytest

from moot.tasks.load import load_tasks
from moot.tasks.spec import TaskSource
from moot.util.errors import MootError
from tests.support.cli import moot

TICKETS = """subject,body,plan,queue,routed_to
Charged twice,See my invoice,pro,billing,billing
Crash,It stops at login,free,Technical,Technical
Refund,Please return it,pro,billing,billing
Slow,Pages take a minute,pro,technical,technical
Error 500,On saving,free,technical,technical
"""
MANY = [{"question": f"{n} + 1?", "answer": n + 1, "topic": "odd" if n % 2 else "even"} for n in range(60)]


def ids(loaded):
    return [task.id for task in loaded.tasks]


@pytest.mark.parametrize(
    ("golds", "kind"),
    [
        (["18", "$1,250.50", "-3"], "number"),
        (["Yes", "no", "NO"], "boolean"),
        (["\\frac{1}{2}", "3", "x^2"], "math"),
        (["Paris", "Oslo", "Lima"], "text"),
        (["spam", "ham", "spam", "ham"], "label"),
    ],
)
def test_the_golds_show_the_kind(load, golds, kind):
    rows = [{"question": f"Question {n}?", "answer": gold} for n, gold in enumerate(golds)]
    assert {task.question.kind for task in load("a.jsonl", rows).tasks} == {kind}
    assert {task.question.kind for task in load("a.jsonl", kind="text").tasks} == {"text"}


@pytest.mark.parametrize(
    "row",
    [
        {"choices": ["red", "green", "blue"], "answer": "B"},
        {"options": ["(A) red", "(B) green", "(C) blue"], "answer": "green"},
        {"options": "red|green|blue", "answer": "(b)"},
        {"choices": {"B": "green", "A": "red", "C": "blue"}, "answer": "B"},
        {"option_a": "red", "option_b": "green", "option_c": "blue", "correct": "B. green"},
        {"choices": ["red", "green", "blue"], "answer_index": 1},
        {"question": "Grass? (A) red (B) green (C) blue", "answer": "B"},
    ],
)
def test_options_however_they_are_written(load, row):
    (task,) = load("a.jsonl", [{"question": "Grass?"} | row]).tasks
    assert (task.question.text, task.question.choices, task.gold.answer) == ("Grass?", ("red", "green", "blue"), "B")


def test_a_position_that_could_count_from_0_or_1_is_not_guessed(load):
    with pytest.raises(MootError, match=r"ambiguous.*answer_as: from-0"):
        load("a.jsonl", [{"question": "Grass?", "choices": ["red", "green", "blue"], "answer": 1}])
    assert [load("a.jsonl", answer_as=how).tasks[0].gold.answer for how in ("from-0", "from-1")] == ["B", "A"]


@pytest.mark.parametrize("ending", ["#### 18", "A: 18", "The answer is 18.", "So \\boxed{18}."])
def test_a_gold_is_taken_out_of_its_working(load, ending):
    (task,) = load("a.jsonl", [{"question": "Six threes?", "answer": f"6 * 3 = <<6*3=18>>18\n{ending}"}]).tasks
    assert task.gold.answer == "18"
    assert task.gold.working.startswith("6 * 3 = 18")


def test_a_template_over_labelled_tickets(load):
    loaded = load("t.csv", TICKETS, template="{Subject} {{{plan}}}\n{body}", fields=["plan"])
    question = loaded.tasks[1].question
    assert (question.text, question.fields) == ("Crash {free}\nIt stops at login", {"plan": "free"})
    assert (question.kind, question.choices) == ("label", ("billing", "technical"))
    assert loaded.tasks[1].gold.answer == "technical"
    with pytest.raises(MootError, match=r"no column 'bdy'.*Did you mean 'body'"):
        load("t.csv", template="{bdy}")


@pytest.mark.parametrize(
    "options",
    [
        {"fields": ["queue"]},
        {"fields": ["routed_to"]},
        {"template": "{body} {routed_to}"},
        {"template": "{body} {queue}", "columns": {"answer": "queue"}},
    ],
)
def test_a_column_that_gives_the_answer_away_cannot_be_shown(load, options):
    with pytest.raises(MootError, match="gives the answer away"):
        load("t.csv", TICKETS, **options)


def test_columns_by_name_or_position(load):
    named = load("a.csv", "x,y\n7,Seven?\n", columns={"question": "y", "answer": "x"})
    counted = load("b.csv", "7,Seven?\n", columns={"question": 2, "answer": 1})
    assert named.tasks == counted.tasks
    assert (named.tasks[0].question.text, named.tasks[0].gold.answer) == ("Seven?", "7")


def test_limit_is_a_seeded_sample_that_a_larger_one_extends(load):
    ten = ids(load("a.jsonl", MANY, limit=10))
    assert len(ten) == 10 and ten != [str(n) for n in range(1, 11)]
    assert ten == ids(load("a.jsonl", limit=10)) != ids(load("a.jsonl", limit=10, seed=1))
    assert set(ten) < set(ids(load("a.jsonl", limit=20)))


def test_subsets_and_ids(load):
    assert {task.slice for task in load("a.jsonl", MANY, subsets=["Odd"]).tasks} == {"odd"}
    assert ids(load("a.jsonl", ids=[7, 3])) == ["3", "7"]
    with pytest.raises(MootError, match="no task with the id '99'"):
        load("a.jsonl", ids=[99])


def test_a_folder_a_glob_and_a_list_are_sliced_by_file(load, tmp_path):
    load("all/sums.jsonl", [{"question": "1 + 1?", "answer": 2}, {"question": "1 + 2?", "answer": 3}])
    load("all/towns.csv", "question,answer\nCapital of Peru?,Lima\nOf Norway?,Oslo\n")
    listed = load_tasks([TaskSource(path="all/sums.jsonl"), TaskSource(path="all/towns.csv")], base=tmp_path)
    for loaded in (load("all"), load("all/*"), listed):
        assert [(t.slice, t.question.kind) for t in loaded.tasks[::2]] == [("sums", "number"), ("towns", "text")]
        assert len(set(ids(loaded))) == 4


@pytest.mark.parametrize("family", ["word-problems", "arithmetic", "multiple-choice", "multi-hop"])
def test_generators_follow_their_seed_and_difficulty(load, family):
    def texts(**options):
        return [(t.question.text, t.question.evidence) for t in load(f"generated/{family}", **options).tasks]

    tasks = texts(limit=30, difficulty=2)
    assert len(set(tasks)) == 30
    assert tasks[:10] == texts(limit=10, difficulty=2)
    assert texts(limit=30, difficulty=2, seed=1) != tasks != texts(limit=30, difficulty=4)


def test_the_command_prints_a_json_line_for_each_task_and_warns_apart(tmp_path):
    (tmp_path / "a.csv").write_text("Quiz\nquestion,A,B,answer\nGrass?,red,green,green\nBlood?,red,green,red\n")
    done = moot("tasks", "a.csv", "--json", cwd=tmp_path)
    assert list(map(json.loads, done.stdout.splitlines())) == [
        {"id": "1", "kind": "choice", "question": "Grass?", "choices": ["red", "green"], "gold": "B"},
        {"id": "2", "kind": "choice", "question": "Blood?", "choices": ["red", "green"], "gold": "A"},
    ]
    assert "the header is row 2" in done.stderr
    assert "a: 2 tasks, kind text (csv)" in moot("tasks", "a.csv", "--kind", "text", cwd=tmp_path).stdout
    refused = moot("tasks", "a.csv", "--kind", "nmber", cwd=tmp_path)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "Did you mean 'number'?" in refused.stderr
