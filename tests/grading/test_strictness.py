"""What must not pass: an answer from the working, a missing symbol, thinking. The cases are model-labelled."""

import json

import pytest

import moot
from moot.records.question import Gold
from moot.util.errors import MootError
from tests.support.cli import moot as command

OPTIONS = ("tin", "wool", "slate")
WORKING = "(A) is a metal.\n(B) is a fibre.\nIt might be (C), a rock.\n"


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        ("choice", WORKING + "None of the above."),
        ("choice", WORKING + "So neither of these fits."),
        ("choice", WORKING + "The correct option is granite."),
        ("choice", WORKING + "\\boxed{\\text{none}}"),
        ("choice", "Answer: B\nOn rereading, wool is no mineral.\nFinal answer: granite"),
        ("choice", WORKING + "Answer: ?"),
        ("choice", WORKING + "The answer is not among the options."),
        ("choice", WORKING + "The answer is a liquid."),
        ("choice", WORKING + "Answer: water\nExplanation: (C) is a rock."),
        ("boolean", "If it rains, the answer is no. So it depends on the weather."),
        ("boolean", "If it rains, the answer is no. The answer is determined by the weather."),
        ("number", "3 * 6 = 18.\nJibu: haijulikani."),
        ("label", "It looks like tin.\nAnswer: granite"),
        ("boolean", "At first sight, yes.\nAnswer: sometimes"),
        ("boolean", "For a van the answer is no. The answer is dependent upon the load."),
        ("number", "3 * 6 = 18.\nAnswer: there is no such number"),
        ("number", "3 * 6 = 18.\nRéponse : impossible à dire."),
        ("number", "3 * 6 = 18.\n答案：信息不足。"),
        ("math", "So $x = 4$ or more, and the answer is \\(\\sqrt{"),
        ("math", "We get $4$. Adding the rest gives $x ="),
        ("text", "It may be Oslo.\nThe answer is contingent on the year."),
        ("exact", "Answer: I cannot tell"),
    ],
)
def test_the_working_is_not_searched_when_the_final_statement_gives_no_answer(grading, kind, reply):
    assert grading.read(kind, reply, choices=OPTIONS * (kind in ("choice", "label"))).answer is None


@pytest.mark.parametrize(
    "reply",
    [
        "Answer: 18\nThis answer is a sensible size.",
        "Answer: 18\nSo the answer is correct.",
        "She has 18 boxes. The answer is rounded to the nearest box.",
        "The answer is the product of the two, so 3 * 6 = 18.",
        "The answer is 18.\nAs for the other reply, the answer is incorrect.",
        "The answer is 18.\nMy answer is similar to theirs. The last agent's answer is thorough.",
        "The answer is 18. The answer is based on 3 shelves.",
        "3 * 6 = 18.\nAnswer: N",
        "3 * 6 = 18.\nAnswer:",
        "Antwort: Sie hat 18 Eier.",
        "She has 18 boxes. Source: the ledger, folio 7.",
        "She had 18 boxes as of 30 June 2015.",
    ],
)
def test_a_remark_or_a_source_takes_no_answer_away(grading, reply):
    assert grading.read("number", reply, text="How many boxes?").answer == "18"


def test_a_date_counts_where_it_is_asked_for_and_none_where_it_is_an_option(grading):
    assert grading.read("number", "It opened on June 30, 2015.", text="In what year did it open?").answer == "2015"
    assert (
        grading.read("choice", WORKING + "So none of the above fits.", choices=(*OPTIONS, "None of the above")).answer
        == "D"
    )


@pytest.mark.parametrize(
    ("gold", "answer", "right"),
    [
        *[("f(x)", "f[x]", False), ("(1, 2)", "[1, 2]", False), ("$5", "€5", False), ("a*b", "a/b", False)],
        *[("A*", "A", False), ("[3]", "3", False), ("]", "] ( )", False), ("a != b", "a = b", False)],
        *[("] >", "]>", True), ("] >", "`] >`.", True), ("< >", "**< >**", True), ("f(x, y)", "f( x,y )", True)],
        *[("$5", "$5, because of tax", True), ("Oslo", "$Oslo$", True), ("Oslo", "Oslo. Final Answer", True)],
        *[("Oslo", "Oslo (90% sure)", True), ("Oslo", "Oslo [Confidence: 80%]", True), ("Oslo", "Oslo)", True)],
        *[("Hurrah", "Hurrah! The Ferry Sails", False), ("1812", "1812—1840", False), ("a", "['a', 'b']", False)],
    ],
)
def test_symbols_count_in_text(grading, gold, answer, right):
    assert grading.right("text", f"Answer: {answer}", gold) == right


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        *[("'Ab c'", True), ("`'Ab c'`", True), ("\n```python\n'Ab c'\n```", True), ("'Ab c'\n\nIt is upper.", True)],
        *[("'ab c'", False), ("Ab c", False), ("'Ab  c'", False), ("'Ab c'.", False), ("‘Ab c’", False)],
    ],
)
def test_exact_text_must_match_in_every_character(grading, answer, right):
    assert grading.right("exact", f"I ran it.\nAnswer: {answer}", "'Ab c'") == right


@pytest.mark.parametrize(
    ("kind", "gold", "tolerance", "answer", "right"),
    [
        *[("number", "3.1416", "", "3.14", False), ("number", "3.15", "0.01", "3.14", True)],
        *[("number", "3.1501", "0.01", "3.14", False), ("number", "-200", "1%", "-198", True)],
        *[("number", "-200", "1%", "-197.9", False), ("number", "0", "50%", "0.001", False)],
        *[("number", "0.1234", "1%", "12.3%", True), ("number", "5", "1%", "500%", False)],
        *[("math", "\\sqrt{2}", "0.01", "1.41", True), ("math", "\\sqrt{2}", "0.001", "1.41", False)],
        *[("math", "x+1", "0.5", "x+1.1", False), ("math", "1-10^{-16}", "", "1", False)],
    ],
)
def test_a_tolerance_is_an_amount_or_a_share_of_the_gold(grading, kind, gold, tolerance, answer, right):
    assert grading.right(kind, f"Answer: {answer}", Gold(gold, tolerance=tolerance)) == right


def pi_study(answer="3.1416", **source):
    return moot.Study(
        tasks={"rows": [{"question": "What is pi?", "answer": answer}], **source},
        models={"m": moot.ScriptedModel(lambda messages, seed: "Answer: 3.14")},
        arms={"one": {"protocol": "cot", "agents": ["m"]}},
    )


def test_a_tolerance_regrades_a_stored_study_with_no_call(tmp_path):
    assert moot.run(pi_study(), out=tmp_path).arms["one"].accuracy == 0
    assert moot.run(pi_study(tolerance=0.01), out=tmp_path, offline=True).arms["one"].accuracy == 1


def test_a_tolerance_for_words_is_refused(tmp_path):
    with pytest.raises(MootError, match="`tolerance` goes with kind number or math, not text"):
        moot.run(pi_study("pie", tolerance=0.01), out=tmp_path)


@pytest.mark.parametrize("tolerance", ["-1", "nan", "1,5", "100%", "close", "1e999"])
def test_the_command_takes_a_tolerance_and_refuses_a_bad_one(tmp_path, tolerance):
    file = tmp_path / "replies.jsonl"
    file.write_text(json.dumps({"gold": "3.1416", "reply": "3.14"}))
    assert json.loads(command("grade", file, "--tolerance", "0.1%", "--json").stdout)["correct"]
    refused = command("grade", file, f"--tolerance={tolerance}")
    assert (refused.returncode, "--tolerance" in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("gold", "reply", "flags"), [("3.1416", "3.14", ["--tolerance", "0.01"]), ("Sink or Sail", "Sink or Sail", [])]
)
def test_an_import_is_graded_by_the_same_rules(tmp_path, gold, reply, flags):
    turn = {"task": "t", "question": "Which?", "gold": gold, "round": 0, "reply": f"Answer: {reply}"}
    (tmp_path / "log.jsonl").write_text("\n".join(json.dumps(turn | {"agent": name}) for name in "ab"))
    result = json.loads(command("import", "log.jsonl", "--json", *flags, cwd=tmp_path).stdout)
    assert [arm["accuracy"] for arm in result["arms"].values()] == [1]


@pytest.mark.parametrize("kind", ["rubric", "facts", "preference", "custom", "exact", "text", "code"])
@pytest.mark.parametrize(
    "form",
    [
        "<think>secret</think>{}",
        "analysisThe secret is kept.assistantfinal{}",
        "<|channel|>analysis<|message|>secret<|end|><|start|>assistant<|channel|>final<|message|>{}",
        "<|START_THINKING|>secret<|END_THINKING|>{}",
        "<|channel>thought\nsecret<channel|>{}",
    ],
)
def test_what_a_grader_is_given_holds_no_thinking(grading, kind, form):
    assert grading.read(kind, form.format("x = 1")).answer == "x = 1"
    assert grading.read(kind, "analysisThe secret is x = 1").answer is None
