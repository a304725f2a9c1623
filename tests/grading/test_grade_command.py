import json
from pathlib import Path

import pytest

from tests.support.cli import moot
from tests.support.server import Server, error


@pytest.fixture
def grade(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(rows, *options, status=0):
        file = tmp_path / ("replies.csv" if isinstance(rows, str) else "replies.jsonl")
        file.write_text(rows if isinstance(rows, str) else "\n".join(map(json.dumps, rows)), encoding="utf-8")
        done = moot("grade", file, *options)
        out, err = done.stdout, done.stderr
        assert done.returncode == status, err
        return err if status == 2 else [json.loads(line) for line in out.splitlines()] if "--json" in options else out

    return run


@pytest.mark.parametrize("name", ["answer_cases.jsonl", "misread_cases.jsonl"])
def test_every_case_from_known_faults(name):
    """The cases are moot's own and model-labelled. Each is modelled on a fault of moot or of another harness.

    `answered: false` means that no answer may be extracted, and `why` names the fault.
    """
    file = Path(__file__).with_name(name)
    cases = [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]
    grades = [json.loads(line) for line in moot("grade", file, "--json").stdout.splitlines()]
    for case, result in zip(cases, grades, strict=True):
        assert (result["correct"], result["answer"] is not None) == (case["correct"], case["answered"]), case


def test_a_line_for_each_row_in_order(grade):
    rows = [
        {"kind": "number", "gold": 18.0, "reply": "Answer: $18"},
        {"kind": "number", "gold": "9 * 2 = 18\n#### 18", "reply": "Answer: -18"},
        {"kind": "choice", "gold": "Mars", "choices": ["Venus", "Mars"], "reply": "(b)"},
        {"kind": "choice", "gold": "B", "choices": ["O", "B", "A"], "reply": "Answer: A, B"},
        {"kind": "choice", "gold": "C,A", "reply": "Answer: A and C"},
        {"kind": "label", "gold": "Spam", "choices": ["ham", "spam"], "reply": "It is spam."},
        {"kind": "boolean", "gold": False, "reply": "No."},
        {"kind": "text", "gold": "New York", "aliases": ["NYC"], "reply": "NYC", "id": 7},
        {"kind": "chess", "gold": "legal", "moves": "e4", "reply": "Answer: c5"},
        {"kind": "number", "gold": 1, "reply": "It is 1", "cut_off": True},
        {"kind": "number", "gold": 1, "reply": None},
    ]
    right, none = {"correct": True, "score": 1.0}, {"answer": None, "correct": False, "score": 0.0}
    assert grade(rows, "--json") == [
        {"answer": "18", **right},
        {"answer": "-18", "correct": False, "score": 0.0},
        {"answer": "B", **right},
        none,
        {"answer": "A,C", **right},
        {"answer": "spam", **right},
        {"answer": "no", **right},
        {"answer": "NYC", **right, "id": "7"},
        {"answer": "c5", **right},
        none,
        none,
    ]


def test_a_spreadsheets_csv_with_no_kind(grade):
    printed = grade("\ufeffGold ;Response\r\n1,5;Answer: 1.5\r\n2;Answer: 3\r\n4;No idea.\r\n")
    assert "row 3: read '3', gold '2'" in printed
    assert printed.splitlines()[-1].split() == ["number", "3", "1", "1", "1", "0", "33.3%"]


def test_code_is_tested_by_its_gold(grade, sandboxed):
    rows = [{"kind": "code", "gold": "assert f() == 1", "reply": f"def f(): return {n}"} for n in (1, 2)]
    assert [(row["correct"], row["detail"]) for row in grade(rows, "--json")] == [
        (True, "passed"),
        (False, "wrong output"),
    ]


def test_a_users_grader(grade, tmp_path):
    (tmp_path / "overlap.py").write_text("def share(answer, gold): return len(set(answer) & set(gold)) / len(gold)")
    rows = [{"gold": "abcd", "reply": "Answer: ab"}]
    assert grade(rows, "--grader", "overlap:share", "--json") == [{"answer": "ab", "correct": False, "score": 0.5}]


def test_a_grading_model_is_paid_once(grade):
    rows = [{"kind": "rubric", "gold": "Names a cause.", "reply": "Rain."}] * 2
    rows += [{"kind": "facts", "gold": ["Is wet.", "Is cold."], "reply": "Wet."}]

    def respond(body):
        prompt = body["messages"][0]["content"]
        return "Verdict: " + ("pass" if "<rubric>" in prompt else "agrees" if "Is wet." in prompt else "silent")

    with Server(respond) as server:
        for _ in range(2):
            grades = grade(rows, "--model", "openai/judge", "--base-url", server.url, "--json")
            assert [row["score"] for row in grades] == [1, 1, 0.5]
            assert server.calls == 3


def test_a_grading_model_that_cannot_be_used_gives_no_grade(grade):
    rows = [{"kind": "rubric", "gold": "Names a cause.", "reply": "Rain."}]
    with Server(lambda body: error(404, "The model does not exist.")) as server:
        assert "does not exist" in grade(rows, "--model", "openai/judge", "--base-url", server.url, status=2)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"kind": "numbr"}, "line 2: there is no kind 'numbr'. Did you mean 'number'?"),
        ({"gold": None}, "line 2: the gold answer is missing"),
        ({"gold": "many"}, "line 2: the gold answer 'many' is not a number"),
        ({"kind": "choice", "gold": "E", "choices": ["x", "y"]}, "line 2: the gold answer 'E' is not among"),
        ({"kind": "code", "gold": "def f(): return 1"}, "line 2: code needs tests"),
        ({"kind": "rubric"}, "line 2: a model grades rubric. Add --model"),
        ({"reply": ["1", "2"]}, "line 2: the reply is a list"),
    ],
)
def test_a_bad_row_is_named(grade, row, message):
    good = {"kind": "number", "gold": "1", "reply": "1"}
    assert message in grade([good, good | row], status=2)


def test_a_missing_column_is_named(grade):
    assert "no reply column among 'gold', 'said'" in grade([{"gold": "1", "said": "1"}], status=2)


@pytest.mark.parametrize(
    ("middle", "end"),
    [
        ("", "Total,5,\n"),
        ("", ",Total:,2\n"),
        ("", "Total,5,5\nMean,2,2\n"),
        ("Sums Total,2,\n", "Grand Total,5,\n"),
    ],
)
def test_a_spreadsheets_totals_are_not_graded(tmp_path, middle, end):
    (tmp_path / "a.csv").write_text(f"question,gold,reply\n1 + 1?,2,Answer: 2\n{middle}1 + 2?,3,3\n{end}")
    graded = moot("grade", tmp_path / "a.csv", "--json")
    assert [json.loads(line)["score"] for line in graded.stdout.splitlines()] == [1, 1]
    assert graded.stderr.count("looks like a total") == (middle + end).count("\n")
